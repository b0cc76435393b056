import { allowButton } from './devices.js';
import { emptyState, html } from './dom.js';
import { badge, foreign, moment, number } from './format.js';
import { listing } from './listing.js';
import { linkTo } from './place.js';

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Client', sort: 'client_ip', cell: (row) => (
    row.client_ip ? html('a', { href: linkTo('tracking', { q: row.client_ip }) }, row.client_ip) : row.listener) },
  { title: 'Known as', look: 'cut', cell: (row) => foreign([row.device || row.name, row.user].filter(Boolean).join(', ')) },
  { title: 'Greeting', sort: 'greeting', look: 'cut', cell: (row) => foreign(row.greeting) },
  { title: 'Kind', sort: 'kind', cell: (row) => badge(row.kind) },
  { title: 'TLS', sort: 'tls', cell: (row) => row.tls },
  { title: 'Messages', sort: 'message_count', look: 'number', cell: (row) => number(row.message_count) },
  { title: 'Refusals', sort: 'refusal_count', look: 'number', cell: (row) => number(row.refusal_count) },
  { title: 'Last seen', sort: 'last_seen', cell: (row) => moment(row.last_seen) },
  { title: 'Last refusal', look: 'wide', cell: (row) => row.last_refusal && [foreign(row.last_refusal),
    (row.device || row.kind === 'stranger') && !row.user && html('div', {}, allowButton(row))] },
];

export function clientsPage() {
  return {
    title: 'Clients',
    content: listing({
      kind: 'clients',
      columns,
      sort: '-last_seen',
      example: 'refusal_count -gt 0',
      empty: (filtered) => emptyState(filtered ? 'No client matches' : 'No client has been seen',
        'A client is listed once it has sent mail or been refused, while tracking is on.'),
    }),
  };
}
