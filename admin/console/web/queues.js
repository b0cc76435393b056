import { commandQueues } from './actions.js';
import { emptyState } from './dom.js';
import { badge, foreign, moment, number, queueLink, size } from './format.js';
import { listing } from './listing.js';

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Queue', sort: 'id', look: 'cut', cell: (row) => queueLink(row.id) },
  { title: 'Status', sort: 'status', cell: (row) => badge(row.status) },
  { title: 'Messages', sort: 'message_count', look: 'number', cell: (row) => number(row.message_count) },
  { title: 'Size', sort: 'size', look: 'number', cell: (row) => row.size > 0 && size(row.size) },
  { title: 'Oldest', sort: 'oldest', cell: (row) => moment(row.oldest) },
  { title: 'Next retry', sort: 'next_retry', cell: (row) => moment(row.next_retry) },
  { title: 'Why it waits', look: 'cut wide', cell: ({ suspension: held, last_error: error }) => (
    (held || error) && foreign(held ? `Suspended by ${held.by}${held.reason ? `: ${held.reason}` : ''}` : error)) },
];

export function queuesPage() {
  return {
    title: 'Queues',
    content: listing({
      kind: 'queues',
      columns,
      sort: '-message_count',
      example: "status -eq 'retry' -and message_count -gt 10",
      empty: () => emptyState('No queue matches', "A domain's queue is listed only while it holds mail."),
      verbs: ['retry', 'suspend', 'resume', 'resubmit'],
      command: (verb, rows, filter) => commandQueues(verb, rows.length > 0 ? { ids: rows.map((row) => row.id) } : { filter }),
    }),
  };
}
