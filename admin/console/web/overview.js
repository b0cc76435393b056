// Is mail flowing, where is it, and what is in its way?
import { call } from './api.js';
import { chart } from './chart.js';
import { card, emptyState, html } from './dom.js';
import { explained } from './fixes.js';
import { pluralize, duration, moment, number, size } from './format.js';
import { live } from './live.js';
import { changed, here, linkTo } from './place.js';

/** @typedef {import('./api.js').Row} Row */

/** @type {Record<string, number>} */
const windows = { '5m': 5, '1h': 60, '24h': 1440 };

/** @param {Row} status */
function verdict(status) {
  const critical = status.problems.filter((/** @type {Row} */ each) => each.critical).length;
  const warnings = status.problems.length - critical;
  const tone = { flowing: 'good', no_deliveries: 'warn' }[/** @type {string} */ (status.verdict)] || 'bad';
  const counts = [critical > 0 && pluralize(critical, 'problem'), warnings > 0 && pluralize(warnings, 'warning')].filter(Boolean);
  return html('section', { class: `verdict ${tone}` },
    html('h2', {}, status.headline),
    html('p', {}, [...counts, `${pluralize(status.message_count, 'message')} queued`, size(status.size)].join(' · '),
      ` · Waypost ${status.version}, started `, moment(status.started)));
}

/** @param {Row} status */
function stages({ stages: counts, sessions }) {
  /** @param {string} label @param {number} count @param {string} href @param {string} tone if it is not empty */
  const stage = (label, count, href, tone = '') => html('a', { href, class: `stage ${count > 0 ? tone : 'idle'}` },
    html('b', {}, number(count)), label);
  const inQueue = (/** @type {string} */ queue) => linkTo('messages', { queue });
  const withStatus = (/** @type {string} */ status) => linkTo('messages', { filter: `status -eq '${status}'` });
  const ofKind = (/** @type {string} */ kind) => linkTo('queues', { filter: `kind -eq '${kind}'` });
  return card('The way through',
    html('ol', { class: 'way' }, [
      [stage('Sessions', sessions, linkTo('clients'))],
      [stage('Submission', counts.submission, inQueue('Submission'))],
      [stage('Categorizing', counts.categorizing, linkTo('messages', { queue: 'Submission', filter: "status -eq 'active'" }))],
      [stage('To next hops', counts.remote, ofKind('remote')), stage('To mailboxes', counts.local, ofKind('local'))],
    ].map((step) => html('li', { class: step.length > 1 && 'fork' }, step))),
    html('div', { class: 'aside' },
      stage('In waiting queues', counts.in_waiting_queues, linkTo('queues', { filter: "status -eq 'retry'" }), 'warn'),
      stage('In suspended queues', counts.in_suspended_queues, linkTo('queues', { filter: "status -eq 'suspended'" }), 'warn'),
      stage('Deferred singly', counts.deferred, withStatus('retry'), 'warn'),
      stage('Suspended singly', counts.suspended, withStatus('suspended'), 'warn'),
      stage('Unreachable', counts.unreachable, inQueue('Unreachable'), 'bad'),
      stage('Poison', counts.poison, inQueue('Poison'), 'bad'),
      stage('Restorable', counts.restorable, inQueue('Removed'))));
}

/** @param {Row[]} points @param {number} span */
function charts(points, span) {
  return html('div', { class: 'charts' },
    chart({ title: 'In, per second', points, span, show: number, least: 1, series: [
      { field: 'received', label: 'Messages received', tone: 'accent' }, { field: 'refused', label: 'Refusals', tone: 'bad' }] }),
    chart({ title: 'Out, recipients per second', points, span, show: number, least: 1, series: [
      { field: 'delivered', label: 'Delivered', tone: 'good' }, { field: 'deferred', label: 'Deferred', tone: 'warn' },
      { field: 'failed', label: 'Failed', tone: 'bad' }] }),
    chart({ title: 'Queued messages', points, span, show: number, least: 10, series: [
      { field: 'queued', label: 'Queued', tone: 'accent' }] }),
    chart({ title: 'Delay until delivery', points, span, show: duration, least: 0.01, series: [
      { field: 'mean_delay', label: 'Mean', tone: 'accent' }, { field: 'longest_delay', label: 'Longest', tone: 'warn' }] }));
}

/**
 * An alert is shown with its problem, and so goes as soon as that is mended.
 * @param {Row[]} problems @param {Row[]} alerts
 */
function troubles(problems, alerts) {
  const mark = (/** @type {Row} */ { alert }) => {
    const sent = alert && alerts.find((each) => each.kind === alert.kind && each.about === alert.about);
    return sent && html('span', { class: 'advice' }, `Alert ${sent.kind}, since `, moment(sent.since));
  };
  return card('Problems', problems.length > 0 ? problems.map((each) => explained(each, mark(each))) : emptyState('Nothing is in the way'));
}

export function overviewPage() {
  const chosen = Object.keys(windows).find((each) => each === here().values.window) || '5m';
  /** @param {AbortSignal} signal */
  const load = (signal) => Promise.all([
    call('GET', 'status', {}, signal), call('GET', 'flow', { window: chosen }, signal), call('GET', 'alerts', {}, signal)]);
  const spans = html('nav', { class: 'segments', 'aria-label': 'Time shown' }, Object.keys(windows).map((each) => (
    html('a', { href: changed({ window: each }), 'aria-current': each === chosen && 'true', 'data-key': each }, each))));
  return {
    title: 'Overview',
    tools: [spans],
    content: [live(load, ([status, points, alerts]) => [
      verdict(status), charts(points, windows[chosen] * 60000), stages(status), troubles(status.problems, alerts)], 2)],
  };
}
