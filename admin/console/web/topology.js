// The organisation's groups and links, and the way that an address would take through them.
import { call } from './api.js';
import { card, emptyState, html, searchForm } from './dom.js';
import { badge, capital, foreign, number, queueLink } from './format.js';
import { graph } from './graph.js';
import { live } from './live.js';
import { changed, go, here } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

/** @param {string} address @param {Row} route */
function routeCard(address, { recipients = [], steps = [], error }) {
  return card(`The route of ${address}`, error && html('p', { class: 'bad' }, capital(error)),
    recipients.slice(0, 20).map((/** @type {Row} */ each) => html('p', {}, foreign(each.address),
      each.queue ? [' goes to queue ', queueLink(each.queue)] : ' goes nowhere', each.error && `: ${each.error}`)),
    html('ol', { class: 'advice' }, steps.map((/** @type {string} */ step) => html('li', {}, step))));
}

/**
 * The queue names the first connector, and the steps the groups beyond it.
 * @param {Row} route
 */
function usedBy({ recipients = [], steps = [] }) {
  const first = recipients.map((/** @type {Row} */ each) => (each.queue || '').split('/')[0]);
  const paths = steps.filter((/** @type {string} */ step) => step.includes('the path is ')).join();
  return (/** @type {import('./graph.js').Link} */ link) => (link.own && first.includes(link.name))
    || paths.includes(` ${link.from} > ${link.name} (`);
}

/** @param {Row[]} groups */
function connectors(groups) {
  const rows = groups.flatMap((group) => group.connectors.map((/** @type {Row} */ each) => ({ ...each, group: group.name })));
  return html('section', { class: 'card flush' }, html('h2', {}, 'Connectors'), rows.length === 0
    ? emptyState('There is no connector', 'Mail for other domains waits in Unreachable.') : table([
      { title: 'Group', cell: (row) => row.group },
      { title: 'Connector', cell: (row) => row.name },
      { title: 'State', cell: (row) => badge(row.state === 'up' && row.problem ? 'failing' : row.state) },
      { title: 'Leads to', look: 'cut', cell: (row) => foreign(row.to || row.domains.join(', ')) },
      { title: 'Cost', look: 'number', cell: (row) => number(row.cost) },
      { title: 'Flaps', look: 'number', cell: (row) => number(row.flaps) },
      { title: 'Last error', look: 'wide', cell: (row) => (row.problem ? foreign(row.problem)
        : row.servers.map((/** @type {Row} */ each) => each.error && foreign(each.error))) },
    ], rows));
}

/** @param {Row} topology */
function absences({ groups, etcd_error: etcd }) {
  const reasons = groups.flatMap((/** @type {Row} */ group) => group.members).map((/** @type {Row} */ { name, reason, doubt }) => (
    reason ? `${name} is not connected: ${reason}` : doubt && `${name} may have stopped: ${doubt}`));
  return [etcd && `etcd cannot be used: ${etcd}`, ...reasons].map((text) => text && html('p', { class: 'bad' }, text));
}

export function topologyPage() {
  const { address = '' } = here().values;
  /** @param {AbortSignal} signal */
  const load = (signal) => Promise.all([call('GET', 'topology', {}, signal),
    address ? call('GET', 'route', { address }, signal).catch((failure) => ({ error: failure.message })) : {}]);
  return {
    title: 'Topology',
    content: [
      searchForm({ label: 'Address', hint: 'An address, to see its route', value: address, action: 'Show route',
        submit: (text) => go(changed({ address: text })) }),
      live(load, ([topology, route]) => [card('Groups and links', graph(topology, usedBy(route)), absences(topology)),
        address && routeCard(address, route), connectors(topology.groups)], 5),
    ],
  };
}
