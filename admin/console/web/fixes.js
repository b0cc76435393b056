// The buttons beside a problem or a `why`: what its advice says, as far as that can be done from here.
import { commandMessages, commandQueues } from './actions.js';
import { call, mayAct } from './api.js';
import { confirm, orUnknown, perform } from './dialogs.js';
import { button, html } from './dom.js';
import { badge, pluralize, sentences } from './format.js';
import { linkTo } from './place.js';

/** @typedef {import('./api.js').Row} Row */

const endedByRetry = ['connect_failed', 'dns_failed', 'tls_failed', 'auth_failed', 'remote_deferred', 'stalled', 'agent_deferred',
  'directory_unavailable'];
const endedByReload = ['no_route', 'sandbox', 'agent_running', 'renewal_failed', 'reload_failed', 'config_changed',
  'notice_failed', 'paced', 'auth_failed', 'milter_failed', 'policy_failed', 'block_list_failed', 'address_clash'];

/** @param {Row} at */
async function reload(at) {
  const { warnings } = await call('POST', 'config/reload', at);
  return { text: ['The configuration is reloaded.', ...warnings.map((/** @type {string} */ each) => `Warning: ${each}.`)].join(' ') };
}

/** @param {string} target @param {Row} at */
async function probe(target, at) {
  /** @type {Row[]} */
  const steps = await call('GET', 'probe', { target, ...at });
  const ready = steps.find((step) => step.stage === 'ready');
  if (ready) return { text: `${ready.host} would take mail now.` };
  throw new Error(steps.filter((step) => !step.ok).map((step) => `${step.host} at ${step.stage}: ${step.detail}`).join('; '));
}

async function unblock() {
  const target = html('select');
  const count = async () => {
    /** @type {Row[]} */
    const blocks = await call('GET', 'blocks');
    target.append(...blocks.map((block) => html('option', {}, block.target)));
    return { count: blocks.length, text: `one of ${pluralize(blocks.length, 'client')}` };
  };
  const act = async () => ({ text: `Unblocked ${(await call('DELETE', 'blocks', { target: target.value })).target}.` });
  confirm({ verb: 'Unblock', effect: 'It may send again. Its suspended mail stays held.', count, act,
    fields: [html('label', {}, 'Client', target)] });
}

/** @param {Row} finding @returns {[string, () => unknown][]} */
function commandsFor({ cause, queue, id, server, recipients }) {
  const at = server ? { server } : {};
  const onMessage = (/** @type {string} */ verb) => () => commandMessages(verb, [{ ids: [id], queue }], server);
  const onQueue = (/** @type {string} */ verb) => () => commandQueues(verb, { ids: [queue] }, server);
  const recipient = recipients && recipients.length <= 400 ? recipients : undefined;
  const retries = endedByRetry.includes(cause);
  /** @type {[unknown, string, () => unknown][]} */
  const all = [
    [cause === 'queue_suspended', 'Resume queue', onQueue('resume')],
    [retries && id && cause !== 'stalled', 'Retry now', onMessage('retry')],
    [retries && (!id || cause === 'stalled') && queue, 'Retry now', onQueue('retry')],
    [retries && !id && !queue, 'Retry now', () => commandMessages('retry', [{ filter: "status -eq 'retry'" }])],
    [id && (cause === 'message_suspended' || cause === 'poison'), 'Resume', onMessage('resume')],
    [id && (cause === 'removed' || cause === 'failed'), 'Restore', () => commandMessages('restore', [{ ids: [id], recipient }], server)],
    [cause === 'draining', 'Take mail again', () => perform(async () => {
      await call('DELETE', 'drain');
      return { text: 'The server takes mail again.' };
    })],
    [cause === 'blocked', 'Unblock', unblock],
    [endedByReload.includes(cause), 'Reload configuration', () => perform(() => orUnknown(() => reload(at)))],
    [queue && /^(connect|dns|tls|auth)_failed$|^(connector_down|stalled)$/.test(cause), 'Test the connection',
      () => perform(() => probe(queue, at))],
  ];
  return all.filter(([applies]) => applies).map(([, label, run]) => [label, run]);
}

/** @param {Row} problem @returns {[string, string] | undefined} */
function placeOf({ cause, queue }) {
  const messages = (/** @type {string} */ filter) => linkTo('messages', { filter });
  if (/^(connector_down|member_absent|etcd_failed|shadow_failed|starting)$/.test(cause)) return ['Open topology', linkTo('topology')];
  if (cause === 'failed' || cause === 'copy_refused') return ['Show failed mail', linkTo('messages', { queue: 'Removed' })];
  if (queue) return ['Show messages', linkTo('messages', { queue })];
  if (cause === 'message_suspended' || cause === 'flood') return ['Review messages', messages("status -eq 'suspended'")];
  if (cause === 'remote_deferred') return ['Show messages', messages("status -eq 'retry'")];
  if (cause === 'more_queues') return ['Show queues', linkTo('queues', { filter: 'cause -ne $null' })];
  if (cause === 'back_pressure') return ['Show senders', linkTo('clients', { sort: '-message_count' })];
  return /folder|replica/.test(cause) && cause !== 'folder_failed' ? ['Open folders', linkTo('folders')] : undefined;
}

/**
 * A problem of `status`, or an answer of `why`.
 * @param {Row} finding
 * @param {import('./dom.js').Child} lead
 */
export function explained(finding, lead = null) {
  const isProblem = 'critical' in finding, place = isProblem && placeOf(finding);
  const commands = mayAct() && finding.cause ? commandsFor(finding) : [];
  return html('article', { class: 'finding' },
    html('div', {},
      html('header', {}, badge(finding.cause, isProblem ? (finding.critical ? 'bad' : 'warn') : undefined), lead),
      html('p', {}, finding.explanation),
      html('p', { class: 'advice' }, sentences(finding.advice)),
      finding.steps && finding.steps.length > 0
        && html('ul', { class: 'advice' }, finding.steps.map((/** @type {string} */ step) => html('li', {}, step)))),
    html('div', { class: 'buttons' },
      commands.map(([label, run], index) => button(label, run, {
        class: index === 0 && 'primary', 'data-key': `${label} ${finding.id} ${finding.queue}`,
      })),
      place && place[1] !== location.hash && html('a', { class: 'button', href: place[1] }, place[0])));
}
