// Logins, aliases and blocks, and the changes that can be undone.
import { call, mayAct, mayManageDevices } from './api.js';
import { save } from './csv.js';
import { perform } from './dialogs.js';
import { scopeChoice } from './devices.js';
import { button, emptyState, html } from './dom.js';
import { entryList, segments } from './entries.js';
import { capital, foreign, moment, pluralize } from './format.js';
import { askFor, field, outcomeOf } from './forms.js';
import { live } from './live.js';
import { here } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

/** @type {Row} */
const none = {};

/** @param {Row} [row] */
function editLogin(row) {
  const { name, recipients, senders = [], version } = row || none;
  askFor({
    title: row ? `Edit ${name}` : 'Add a login',
    verb: row ? 'Save' : 'Add',
    fields: [!row && field('Name', 'name', { required: true }),
      field('Password', 'password', { type: 'password', autocomplete: 'new-password', required: !row },
        row ? 'Empty keeps the present one' : ''),
      scopeChoice(row ? recipients || 'any' : undefined),
      field('Senders', 'senders', { value: senders.join(', ') }, 'The only addresses that it may send as; empty for any')],
    // Without a limit of its own, a login keeps those that the configuration file gives it.
    act: async (values) => outcomeOf(await call('POST', row ? 'logins/set' : 'logins',
      { name, version, ...values, recipients: values.recipients === 'any' && recipients !== 'any' ? null : values.recipients })),
  });
}

/** @param {Row} [row] */
function editAlias(row) {
  const { name, forward_to: targets = [], version } = row || none;
  askFor({
    title: row ? `Edit ${name}` : 'Add an alias',
    verb: row ? 'Save' : 'Add',
    fields: [!row && field('Address', 'name', { required: true }),
      field('Goes to', 'forward_to', { value: targets.join(', '), required: true }, 'One or more addresses')],
    act: async (values) => outcomeOf(await call('POST', row ? 'aliases/set' : 'aliases', { name, version, ...values })),
  });
}

/** @param {Row} [row] */
function editBlock(row) {
  askFor({
    title: row ? `Edit the block of ${row.target}` : 'Block a client or login',
    verb: row ? 'Save' : 'Block',
    grave: !row,
    fields: [!row && field('IP address, network or login', 'target', { required: true }), field('Reason', 'reason', { value: row?.reason }),
      html('p', {}, 'Its sessions are closed, and its queued mail is suspended.')],
    act: async (values) => {
      const answer = await call('POST', 'blocks', { target: row?.target, ...values });
      return outcomeOf(answer, `Suspended ${pluralize(answer.count, 'message')}.`);
    },
  });
}

/** @param {string} route @param {import('./table.js').Column[]} columns @param {string} empty @param {Row} values */
function plainList(route, columns, empty, values = {}) {
  return html('section', { class: 'card flush' },
    live((signal) => call('GET', route, values, signal), (rows) => [rows.length > 0 ? table(columns, rows) : emptyState(empty)], 10));
}

/** @param {string} label @param {string} about @param {() => void} click */
const action = (label, about, click) => button(label, click, { 'aria-label': `${label} ${about}`, 'data-key': `${label} ${about}` });

/** @param {Row} row */
const unblock = ({ target }) => perform(async () => (
  outcomeOf(await call('DELETE', 'blocks', { target }), 'Its mail stays suspended until you resume it.')));

/** @param {Row} row */
function undo({ change, summary, user }) {
  askFor({
    title: 'Undo this change?', verb: 'Undo it', fields: [html('p', {}, foreign(`${user} ${summary}.`))],
    act: async () => outcomeOf(await call('POST', 'changes/undo', { change })),
  });
}

async function exportAll() {
  save('entries.toml', [(await call('POST', 'config/export')).toml]);
  return { text: 'Saved as entries.toml.' };
}

/** @type {Record<string, {tool: [string, () => void], list: () => Node}>} */
const tabs = {
  logins: {
    tool: ['Add a login', () => editLogin()],
    list: () => entryList({
      route: 'logins', hint: 'A name', empty: 'There are no logins', edit: mayAct() && editLogin, removal: 'It can then send no more mail.',
      columns: [{ title: 'Recipients', cell: (row) => row.recipients },
        { title: 'Senders', look: 'cut wide', cell: (row) => row.senders.join(', ') }],
    }),
  },
  aliases: {
    tool: ['Add an alias', () => editAlias()],
    list: () => entryList({
      route: 'aliases', hint: 'An address', empty: 'There are no aliases', edit: mayAct() && editAlias,
      removal: 'New mail for it is then treated like that for any other address of its domain.',
      columns: [{ title: 'Goes to', look: 'cut wide', cell: (row) => foreign(row.forward_to.slice(0, 50).join(', ')) }],
    }),
  },
  blocks: {
    tool: ['Add a block', () => editBlock()],
    list: () => plainList('blocks', [
      { title: 'Target', look: 'cut', cell: (row) => foreign(row.target) }, { title: 'By', look: 'cut', cell: (row) => foreign(row.by) },
      { title: 'Since', cell: (row) => moment(row.at) },
      { title: 'Reason', look: 'wide', cell: (row) => row.reason && foreign(row.reason) },
      { title: 'Actions', cell: (row) => mayAct() && html('div', { class: 'actions' }, action('Edit', row.target, () => editBlock(row)),
        action('Unblock', row.target, () => unblock(row))) }], 'Nothing is blocked'),
  },
  changes: {
    tool: ['Export as TOML', () => perform(exportAll)],
    list: () => plainList('changes', [
      { title: 'When', cell: (row) => moment(row.time) }, { title: 'By', look: 'cut', cell: (row) => foreign(row.user) },
      { title: 'Change', look: 'wide', cell: (row) => foreign(capital(row.summary)) },
      { title: 'Actions',
        cell: (row) => (row.kind === 'client' ? mayManageDevices() : mayAct()) && action('Undo', row.summary, () => undo(row)) }],
    'Nothing has been changed', { limit: 200 }),
  },
};

export function accessPage() {
  const { tool: [label, click], list } = tabs[Object.keys(tabs).find((each) => each === here().values.tab) || 'logins'];
  return {
    title: 'Access',
    tools: mayAct() ? [button(label, click, { class: 'primary' })] : [],
    content: [segments('Lists', 'tab', Object.keys(tabs).map((name) => [name, capital(name)])), list()],
  };
}
