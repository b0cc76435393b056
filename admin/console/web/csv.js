// Files for the user to save.
import { html } from './dom.js';

/** @param {unknown} value @returns {string} */
function textOf(value) {
  if (Array.isArray(value)) return value.map((each) => textOf(each.address || each)).join(', ');
  if (value === null || value === undefined) return '';
  return typeof value === 'object' ? Object.values(value).join(' ') : String(value);
}

// What a spreadsheet would run or convert. Where it parts cells at semicolons or tabs, it finds a formula behind those too.
const altered = [/^[\s'=+\-@＝＋－＠]/, /[;\t\r\n]("*[+\-@＋－＠]|[\s"]*[=＝])/, /^(?=.*\d)[\d\s.,:/%$€£()e+-]+([ap]m)?$/i, /^(true|false)$/i,
  /^(?=.*\d)[\d\s.,/-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\d\s.,/-]*$/i];

const inQuotes = (/** @type {string} */ text) => `"${text.replaceAll('"', '""')}"`;

/**
 * RFC 4180. Text that would not stay as it is becomes a formula of plain strings, whose value is that text. A string ends
 * after each separator, so that no piece of it can begin a formula, and within Excel's limit of 255 characters.
 * @param {unknown} value
 */
function cell(value) {
  if (typeof value === 'number') return String(value);
  const text = textOf(value);
  if (!altered.some((pattern) => pattern.test(text))) return inQuotes(text);
  return inQuotes(`=${(text.replace(/[\r\n]/g, ' ').match(/[^;\t]{0,100}[;\t]|[^;\t]{1,100}/gu) || []).map(inQuotes).join('&')}`);
}

/** @param {string} name @param {BlobPart[]} parts */
export function save(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  html('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/**
 * With a byte-order mark, by which Excel knows UTF-8.
 * @param {string} name
 * @param {import('./api.js').Row[]} rows
 */
export function saveCsv(name, rows) {
  const fields = Object.keys(rows[0] || {});
  const lines = [fields, ...rows.map((row) => fields.map((field) => row[field]))];
  save(`${name}.csv`, ['\uFEFF', ...lines.map((line) => line.map(cell).join(',') + '\r\n')]);
}
