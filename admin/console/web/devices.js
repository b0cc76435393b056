// The named clients: who may send, who has, and the dialogs that add, change and import them.
import { call, mayManageDevices, session } from './api.js';
import { button, fill, html } from './dom.js';
import { entryList, segments } from './entries.js';
import { badge, capital, foreign, moment, number, some } from './format.js';
import { askFor, field, outcomeOf, radios } from './forms.js';
import { here, linkTo } from './place.js';

/** @typedef {import('./api.js').Row} Row */

/** @type {Row} */
const none = {};

const largestList = 8 * 1024 * 1024, mostPreviewed = 200;
const isPrivate = /^(10\.|127\.|192\.168\.|169\.254\.|172\.(1[6-9]|2\d|3[01])\.|f[cde]|::1$)/;

/** The safe choice comes first. It needs a domain of our own. */
export function scopeChoice(chosen = session.has_domains ? 'internal' : 'any', legend = 'It may send to') {
  return radios(legend, 'recipients', [
    ['internal', session.has_domains ? 'Internal recipients only' : 'Internal recipients only (no [[domain]] is set up)',
      !session.has_domains],
    ['any', 'Anyone, outside addresses too']], chosen);
}

/** @param {Row} [row] */
function editDevice(row) {
  const { name, addresses = [], description, owner, senders = [], recipients, version } = row || none;
  askFor({
    title: row ? `Edit ${name}` : 'Add a device',
    verb: row ? 'Save' : 'Add',
    fields: [field('Name', 'name', { value: name, required: true }),
      field('IP addresses', 'addresses', { value: addresses.join(', '), required: true }, 'Such as 10.0.2.15, 10.0.3.0/24 or 10.0.4.10-40'),
      scopeChoice(recipients), field('Description', 'description', { value: description }), field('Owner', 'owner', { value: owner }),
      field('Senders', 'senders', { value: senders.join(', ') }, 'The only addresses that it may send as; empty for any')],
    act: async (values) => outcomeOf(await (row ? call('POST', 'devices/set', { ...values, name, rename: values.name, version })
      : call('POST', 'devices', values))),
  });
}

/** @param {string} address @param {string | null} greeting */
function allowDevice(address, greeting) {
  const own = (greeting || '').match(/^[a-z][\w-]{0,40}/i);
  askFor({
    title: `Allow ${address} to send mail?`,
    verb: 'Allow',
    ready: true,
    fields: [!isPrivate.test(address) && html('p', { class: 'trouble warn' }, 'This address is on the Internet. Be sure that it is yours.'),
      field('Name', 'name', { value: `${own ? own[0] : 'Device'} ${address}`, required: true }), scopeChoice(), field('Owner', 'owner')],
    act: async (values) => outcomeOf(await call('POST', 'devices', { ...values, addresses: address })),
  });
}

/**
 * For a row that shows a refusal.
 * @param {Row} row
 */
export function allowButton({ client_ip: address, greeting, device }) {
  if (!address || !mayManageDevices()) return null;
  return device ? html('a', { href: linkTo('devices', { text: address }) }, 'Show the device')
    : button('Allow this device', () => allowDevice(address, greeting), { 'data-key': `allow ${address}` });
}

/** @param {File} file @returns {Promise<string>} */
function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ''));
    reader.onerror = () => reject(new Error('the file cannot be read'));
    reader.readAsDataURL(file);
  });
}

/** @param {Row} plan */
function preview({ entries, warnings, unchanged_count: unchanged }) {
  const added = entries.filter((/** @type {Row} */ each) => each.action === 'added').length;
  return [html('p', {},
    html('b', {}, `${number(added)} to add, ${number(entries.length - added)} to change, ${number(unchanged)} unchanged.`)),
    ...warnings.map((/** @type {string} */ each) => html('p', { class: 'advice' }, `${capital(each)}.`)),
    entries.length > 0 && html('ul', { class: 'source', tabindex: 0, 'aria-label': 'Changes' },
      [...entries].sort((a, b) => b.action.localeCompare(a.action)).slice(0, mostPreviewed).map((each) => (
        html('li', {}, each.action === 'added' ? 'Add ' : 'Change ', html('b', {}, foreign(each.name)), `: ${each.detail}`))),
      entries.length > mostPreviewed && html('li', {}, `and ${number(entries.length - mostPreviewed)} more`))];
}

function importDevices() {
  const chooser = html('input', { type: 'file', accept: '.csv,.txt,.tsv', required: true });
  const shown = html('div', { class: 'stack', 'aria-live': 'polite' });
  let request = {}, round = 0;
  const { form, yes, complaint } = askFor({
    title: 'Import devices',
    verb: 'Import',
    fields: [html('label', {}, 'A list as Excel or PowerShell saves it', chooser,
      html('small', { class: 'advice' }, 'CSV with the columns Name and IP address, and if wanted Description, Owner and Recipients')),
    scopeChoice(undefined, 'Unless its row says, a new device may send to'), shown],
    act: async () => outcomeOf({ ...await call('POST', 'devices/import', request), warnings: [] }),
  });
  yes.disabled = true;
  form.addEventListener('change', async () => {
    const own = ++round, file = chooser.files?.[0];
    yes.disabled = true;
    fill(complaint);
    fill(shown, file && 'Reading…');
    try {
      if (!file) return;
      if (file.size > largestList) throw new Error('the list is larger than the limit of 8 MB');
      const values = { file: await inBase64(file), recipients: new FormData(form).get('recipients') };
      const plan = await call('POST', 'devices/import', { ...values, dry_run: true });
      if (own !== round) return;
      request = { ...values, version: plan.version };
      fill(shown, preview(plan));
      yes.disabled = plan.entries.length === 0;
    } catch (failure) {
      if (own === round) fill(shown, html('pre', { class: 'trouble bad' }, capital(/** @type {Error} */ (failure).message)));
    }
  });
}

/** @type {import('./table.js').Column[]} */
const columns = [
  { title: 'Addresses', look: 'cut', cell: (row) => some(row.addresses) },
  { title: 'Recipients', sort: 'recipients', cell: (row) => row.recipients },
  { title: 'Last sent', sort: 'last_sent', cell: (row) => [moment(row.last_sent) ||
    html('i', {}, row.state === 'unseen' ? 'never' : 'unknown'),
    row.state === 'silent' && ' ', row.state === 'silent' && badge('silent', 'warn'),
    row.tls === 'no' && ' ', row.tls === 'no' && badge('plain text', 'warn')] },
  { title: 'Owner', sort: 'owner', look: 'cut', cell: (row) => row.owner && foreign(row.owner) },
  { title: 'Description', look: 'cut wide', cell: (row) => row.description && foreign(row.description) },
];

export function devicesPage() {
  const { only = '' } = here().values;
  return {
    title: 'Devices',
    tools: mayManageDevices() ? [html('div', { class: 'buttons' }, button('Import', importDevices),
      button('Add a device', () => editDevice(), { class: 'primary' }))] : [],
    content: [
      segments('Which devices', 'only', [['', 'All'], ['unseen', 'Never sent'], ['silent', 'Gone silent'], ['without_tls', 'Without TLS']]),
      entryList({
        route: 'devices', columns, values: { only }, hint: 'A name, an owner or an IP address', edit: mayManageDevices() && editDevice,
        empty: only ? 'There is no such device' : 'No device has a name yet',
        removal: 'Its addresses are then treated like any other, from its next message on.',
      })],
  };
}
