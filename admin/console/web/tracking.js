// What became of a message, by whatever its sender can tell of it.
import { ApiError, call, session } from './api.js';
import { allowButton } from './devices.js';
import { card, emptyState, html, searchForm } from './dom.js';
import { filterForm } from './filter.js';
import { explained } from './fixes.js';
import { badge, capital, foreign, messageLink, moment, some } from './format.js';
import { exportButton } from './listing.js';
import { live } from './live.js';
import { go, here, linkTo } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

const mostFindings = 5, mostEvents = 200;

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Time', cell: (row) => moment(row.time) },
  { title: 'Event', cell: (row) => badge(row.event) },
  { title: 'Subject', look: 'cut', cell: (row) => (row.id ? messageLink(row) : html('i', {}, row.client_ip || 'not accepted')) },
  { title: 'From', look: 'cut', cell: (row) => foreign(row.from, row.id ? 'a report' : '') },
  { title: 'To', look: 'cut', cell: (row) => some(row.recipients) },
  { title: 'Detail', look: 'cut wide', cell: (row) => [foreign(row.detail),
    row.event === 'REJECT' && /relay|known clients/i.test(row.detail) && html('div', {}, allowButton(row))] },
];

/**
 * Messages that wait for the same queue share one answer, whose fix is for the queue.
 * @param {Row[]} findings
 */
function answers(findings) {
  const alike = (/** @type {Row} */ one) => findings.filter((each) => each === one
    || (one.explanation.startsWith(`Queue ${one.queue} `) && each.explanation === one.explanation && each.server === one.server));
  const name = (/** @type {Row} */ each) => html('div', {}, each.id && messageLink(each),
    (each.id || each.from) && [' from ', foreign(each.from, 'the null sender')],
    each.recipients.length > 0 && [' to ', some(each.recipients)],
    each.server && ` on ${each.server}`);
  return findings.filter((each) => alike(each)[0] === each).map((first) => {
    const all = alike(first);
    return explained(all.length > 1 ? { ...first, id: null } : first, html('div', {}, all.map(name)));
  });
}

/** @param {string} text */
function why(text) {
  /** @param {AbortSignal} signal @returns {Promise<Row[] | string>} */
  const load = (signal) => call('GET', 'why', { text, limit: mostFindings, server: '' }, signal).catch((failure) => {
    if (failure instanceof ApiError && failure.status === 404) return failure.message;
    throw failure;
  });
  return live(load, (findings) => [typeof findings === 'string' ? card('Why', emptyState('Nothing is known of that', capital(findings)))
    : card('Why', answers(findings),
      findings.length >= mostFindings && html('p', { class: 'advice' }, 'These are the newest. The events below have the others.'))], 10);
}

export function trackingPage() {
  const { q: text = '', filter = '' } = here().values;
  const search = { filter, sort: '-time', ...(text && { text, server: '' }) };  // a text is looked for on every server
  /** @param {AbortSignal} signal @returns {Promise<{events: Row[], gap?: string}>} */
  const load = (signal) => call('GET', 'events', { ...search, limit: mostEvents }, signal).then((events) => ({ events }), (failure) => {
    if (failure.rows && failure.rows.length > 0) return { events: failure.rows, gap: failure.message };
    throw failure;
  });
  const draw = (/** @type {{events: Row[], gap?: string}} */ { events, gap }) => (events.length === 0
    ? [emptyState('No events', !session.tracking ? 'Tracking is off.' : filter || text ? 'None matches.' : 'They appear as mail arrives.')]
    : [table(columns, events), (gap || events.length === mostEvents) && html('footer', {}, gap || `The newest ${mostEvents}.`)]);
  return {
    title: 'Tracking',
    content: [
      searchForm({ label: 'Search', hint: 'Addresses, @domain, a client, words of the subject, an id or a Message-ID', value: text,
        action: 'Search', submit: (q) => go(linkTo('tracking', { q })) }),
      !session.tracking && html('p', { class: 'trouble warn' }, 'Tracking is off, so only mail that is queued or kept can be found.'),
      text && why(text),
      html('section', { class: 'card flush' },
        html('div', { class: 'toolbar' }, html('h2', {}, 'Events'),
          filterForm('events', filter, "event -eq 'FAIL'", (next) => go(linkTo('tracking', { q: text, filter: next }))),
          exportButton('events', search)),
        live(load, draw, 10)),
    ],
  };
}
