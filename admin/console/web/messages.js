import { commandMessages } from './actions.js';
import { call } from './api.js';
import { emptyState, html } from './dom.js';
import { explained } from './fixes.js';
import { badge, foreign, messageLink, moment, queueLink, size, some } from './format.js';
import { listing } from './listing.js';
import { live } from './live.js';
import { changed, here } from './place.js';

/** @typedef {import('./api.js').Row} Row */

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Subject', sort: 'subject', look: 'cut wide', cell: messageLink },
  { title: 'From', sort: 'from', look: 'cut', cell: (row) => foreign(row.from, 'a report') },
  { title: 'To', look: 'cut', cell: (row) => some(row.recipients.map((/** @type {Row} */ each) => each.address)) },
  { title: 'Queue', sort: 'queue', look: 'cut', cell: (row) => queueLink(row.queue) },
  { title: 'Cause', sort: 'cause', cell: (row) => badge(row.cause) },
  { title: 'Size', sort: 'size', look: 'number', cell: (row) => size(row.size) },
  // Ids are in the order of arrival, and the server need not read a long queue to sort by them.
  { title: 'Received', sort: 'id', cell: (row) => moment(row.received) },
];

/** @type {Map<string | undefined, string[]>} */
const verbsOfFinished = new Map([['Removed', ['restore']], ['Delivered', ['replay']]]);

/**
 * A message is chosen in one queue, and may be in others too. Finished mail may have several rows in one.
 * @param {Row[]} rows @param {boolean} finished
 */
function byQueue(rows, finished) {
  return [...new Set(rows.map((row) => row.queue))].map((queue) => {
    const own = rows.filter((row) => row.queue === queue);
    return { queue, ids: own.map((row) => row.id), ...(finished && { parts: own.map((row) => `${row.id} ${row.recipients[0].address}`) }) };
  });
}

/** @param {string} queue */
function problemsOf(queue) {
  const load = async (/** @type {AbortSignal} */ signal) => (
    (await call('GET', 'status', {}, signal)).problems.filter((/** @type {Row} */ each) => each.queue === queue));
  return live(load, ([first]) => [first && html('section', { class: 'card' }, explained(first))], 5);
}

export function messagesPage() {
  const { queue } = here().values, finished = verbsOfFinished.get(queue);
  const tabs = html('nav', { class: 'segments', 'aria-label': 'Which mail' }, ['', 'Removed', 'Delivered'].map((each) => (
    html('a', { href: changed({ queue: each }), 'aria-current': each === (queue || '') && 'true' }, each || 'All queued'))));
  const hint = queue === 'Delivered' ? 'Delivered mail is kept only with keep_delivered under [undo].'
    : 'Tracking finds mail that has left.';
  return {
    title: finished ? `${queue} mail` : queue ? `Queue ${queue}` : 'Messages',
    tools: [tabs],
    content: [queue && !finished && problemsOf(queue), ...listing({
      kind: 'messages',
      values: { queue },
      columns,
      sort: 'id',
      example: "from -like '*@example.com' -and received -lt '1h ago'",
      empty: (filtered) => emptyState(filtered ? 'No message matches' : 'No mail is here', hint),
      verbs: finished || ['retry', 'suspend', 'resume', 'redirect', 'resubmit', 'remove'],
      command: (verb, rows, filter) => commandMessages(verb, rows.length > 0 ? byQueue(rows, Boolean(finished)) : [{ queue, filter }]),
    })],
  };
}
