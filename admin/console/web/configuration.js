// The configuration in force, what `doctor` finds, and a test message.
import { call, session } from './api.js';
import { button, card, emptyState, html } from './dom.js';
import { badge, capital, sentences } from './format.js';
import { askFor, field } from './forms.js';
import { live, refreshPage } from './live.js';
import { go, linkTo } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

const tones = new Map([['failed', 'bad'], ['warning', 'warn'], ['ok', 'good']]);

/** @param {unknown} value @returns {boolean} */
const isTable = (value) => (Array.isArray(value) ? isTable(value[0]) : typeof value === 'object' && value !== null);

/** @param {Row} settings @returns {string} */
function asToml(settings, prefix = '') {
  const all = Object.entries(settings);
  return all.filter(([, value]) => !isTable(value)).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`).join('')
    + all.filter(([, value]) => isTable(value)).flatMap(([key, value]) => [value].flat().map((inner) => (
      `\n${Array.isArray(value) ? `[[${prefix}${key}]]` : `[${prefix}${key}]`}\n${asToml(inner, `${prefix}${key}.`)}`))).join('');
}

function sendTest() {
  askFor({
    title: 'Send a test message',
    verb: 'Send',
    fields: [field('To', 'to', { required: true }), field('From', 'from', { required: true, value: `postmaster@${session.hostname}` })],
    act: async ({ to, from }) => {
      const { id } = await call('POST', 'messages', {
        from, to: [to], subject: `Test message from ${session.hostname}`, text: `${session.user} sent this from Waypost's console.\n`,
      });
      go(linkTo('message', { id }));
      return { text: 'The test message is queued. This page follows its way.' };
    },
  });
}

/** @param {Row[]} findings */
function doctor(findings) {
  return [table([
    { title: 'Result', cell: (row) => badge(row.verdict, tones.get(row.verdict)) }, { title: 'Check', cell: (row) => capital(row.check) },
    { title: 'Finding', look: 'wide', cell: (row) => sentences(row.detail) },
  ], [...tones.keys()].flatMap((verdict) => findings.filter((each) => each.verdict === verdict)))];
}

export function configurationPage() {
  if (session.role !== 'operator') return { title: 'Configuration', content: [emptyState('This page is for operators')] };
  return {
    title: 'Configuration',
    tools: [button('Send a test message', sendTest, { class: 'primary' })],
    content: [
      html('section', { class: 'card flush' },
        html('div', { class: 'toolbar' }, html('h2', {}, 'Doctor'), html('span', { class: 'gap' }), button('Check again', refreshPage)),
        live((signal) => call('GET', 'doctor', {}, signal), doctor, 0)),
      live((signal) => call('GET', 'config', {}, signal), (settings) => [card('In force',
        html('p', { class: 'advice' }, 'With every default, and without secrets. Devices and Access show the managed entries.'),
        html('pre', { class: 'source', tabindex: 0 }, asToml(settings)))], 0)],
  };
}
