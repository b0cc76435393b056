// How far each replica of a public folder is behind.
import { ApiError, call, mayAct } from './api.js';
import { perform } from './dialogs.js';
import { button, emptyState, html } from './dom.js';
import { badge, pluralize, foreign, moment, number } from './format.js';
import { live } from './live.js';
import { table } from './table.js';

const isKnown = (/** @type {import('./api.js').Row} */ row) => ['current', 'behind', 'unconfirmed'].includes(row.state);

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Folder', look: 'cut wide', cell: (row) => (
    row.folder === 'hierarchy' ? html('i', {}, 'the list of folders') : foreign(row.folder)) },
  { title: 'Replica', cell: (row) => row.replica },
  { title: 'State', cell: (row) => badge(row.state) },
  { title: 'Missing changes', look: 'number', cell: (row) => (isKnown(row) ? number(row.missing_count) : html('i', {}, 'unknown')) },
  { title: 'Behind since', cell: (row) => moment(row.since) },
  { title: 'Last heard', cell: (row) => moment(row.heard) },
  { title: 'Next request', cell: (row) => moment(row.next_request) },
];

const sync = async () => ({ text: `Asked ${pluralize((await call('POST', 'folders/sync')).asked.length, 'store')}.` });

/** @param {AbortSignal} signal */
async function load(signal) {
  try {
    return await call('GET', 'folders/status', {}, signal);
  } catch (failure) {
    if (failure instanceof ApiError && failure.status === 400) return [];
    throw failure;
  }
}

/** @param {import('./api.js').Row[]} rows */
function draw(rows) {
  if (rows.length === 0) return [emptyState('This server has no public folders', 'A [folder_store] in its configuration gives it some.')];
  const behind = rows.filter((row) => row.state !== 'current' && row.state !== 'elsewhere');
  const unknown = rows.filter((row) => ['elsewhere', 'unheard'].includes(row.state)).length;
  const lagging = behind.filter((row) => row.state !== 'unheard').length, [oldest] = rows.map((row) => row.heard).filter(Boolean).sort();
  const findings = [lagging > 0 && `${pluralize(lagging, 'replica')} not current`,
    unknown > 0 && `${pluralize(unknown, 'replica')} of unknown state`];
  const allClear = oldest ? ['Every replica was current at its last report; the oldest came ', moment(oldest)] : 'Every replica is current';
  return [html('div', { class: 'toolbar' },
    html('h2', {}, findings.filter(Boolean).join(', ') || allClear),
    html('span', { class: 'gap' }), mayAct() && button('Sync now', () => perform(sync))),
  table(columns, [...behind, ...rows.filter((row) => !behind.includes(row))])];
}

export function foldersPage() {
  return { title: 'Folder replication', content: [html('section', { class: 'card flush' }, live(load, draw, 5))] };
}
