const INVISIBLE_CHARACTERS = /\p{Cf}/gu;
const SURROUNDING_QUOTES = /^[\s`\p{Quotation_Mark}]+|[\s`\p{Quotation_Mark}]+$/gu;

/**
 * Extract a token from pasted text: a sign-in link, or a token that a mail program has quoted.
 * Return null if the result cannot be sent in an HTTP header.
 */
export function parseToken(text: string): string | null {
  const unquoted = text.replace(INVISIBLE_CHARACTERS, "").replace(SURROUNDING_QUOTES, "");
  const linked = new URLSearchParams(unquoted.split("#")[1]).get("token");
  const token = linked ?? unquoted.replace(/^Bearer\s+/i, "");
  return /^[ -~]+$/.test(token) ? token : null;
}
