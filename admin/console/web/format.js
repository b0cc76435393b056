// Values as people read them.
import { serverNow } from './api.js';
import { html } from './dom.js';
import { linkTo } from './place.js';

/** @param {number} value */
export const number = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 1 ? 2 : value < 100 ? 1 : 0 });

/** @param {number} count @param {string} noun */
export const pluralize = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  return `${number(bytes / 1024 ** power)} ${['B', 'KB', 'MB', 'GB'][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${number(seconds * 1000)} ms`;
  /** @type {[number, string][]} */
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min']];
  const [length, unit] = units.find(([each]) => seconds >= 2 * each) || [1, 's'];
  return `${seconds < 10 ? number(seconds) : Math.round(seconds / length)} ${unit}`;
}

/** @param {string} time */
function relative(time) {
  const ahead = Math.round((Date.parse(time) - serverNow()) / 1000);
  return Math.abs(ahead) < 2 ? 'now' : ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {string} time */
export const exactTime = (time) => new Date(time).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'long' });

/** @param {string | null} time */
export const moment = (time) => time && html('time', { datetime: time, title: exactTime(time) }, relative(time));

export function renewMoments() {
  for (const each of document.querySelectorAll('time')) each.textContent = relative(each.dateTime);
}

const tones = {
  good: 'active delivered up current trusted receive send deliver resume',
  warn: 'retry defer behind unconfirmed unheard waiting leaving paced remote_deferred suspended suspend '
    + 'queue_suspended message_suspended agent_deferred',
  bad: 'failed fail down failing stalled reject refused poison poisonmessage no_store no_route connect_failed dns_failed tls_failed '
    + 'auth_failed directory_unavailable',
};

/** @param {string} word */
export const toneOf = (word) => (Object.entries(tones).find(([, all]) => all.split(' ').includes(word.toLowerCase())) || [''])[0];

/**
 * A state, cause or event.
 * @param {string | null} word
 */
export function badge(word, tone = toneOf(word || '')) {
  return word && html('span', { class: `badge ${tone}` }, word.toLowerCase().replace(/_/g, ' '));
}

/**
 * The server's sentences, which have commands in backquotes.
 * @param {string} text
 */
export function sentences(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html('code', {}, part) : part));
}

/**
 * Text from mail, which must not turn what stands beside it round.
 * @param {string | null} text
 */
export const foreign = (text, absent = '') => (text ? html('bdi', { title: text }, text) : html('i', {}, absent));

/** @param {string[]} addresses */
export function some(addresses) {
  const more = addresses.length > 1 ? ` +${addresses.length - 1}` : '';
  return html('bdi', { title: addresses.slice(0, 20).join(', ') }, (addresses[0] || '') + more);
}

/** @param {string | null} id */
export const queueLink = (id) => id && html('a', { href: linkTo('messages', { queue: id }), title: id }, id);

/** @param {import('./api.js').Row} row with an id and a subject */
export function messageLink(row) {
  const href = linkTo('message', { id: row.id, ...(row.server && { server: row.server }) });
  return html('a', { href, 'data-key': row.id }, foreign(row.subject, 'no subject'));
}
