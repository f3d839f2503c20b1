// Needs LOGINBOOK_URL, LOGINBOOK_RECORD_TOKEN and LOGINBOOK_SPOOL.
import { randomUUID } from "node:crypto";
import { appendFile } from "node:fs/promises";

const { LOGINBOOK_URL, LOGINBOOK_RECORD_TOKEN, LOGINBOOK_SPOOL = "" } = process.env;

/**
 * Reports a login. It never rejects, so a sign-in need not await it.
 * @param {{name: string, ip?: string, agent?: string, failed?: boolean}} login
 * @returns {Promise<void>}
 */
export async function recordLogin(login) {
  const body = JSON.stringify({ ...login, at: new Date(), event_id: randomUUID() });
  const response = await fetch(`${LOGINBOOK_URL}/v1/logins`, {
    method: "POST",
    headers: { authorization: `Bearer ${LOGINBOOK_RECORD_TOKEN}` },
    body,
    signal: AbortSignal.timeout(500),
  }).catch(() => undefined);
  if (!response?.ok) {
    await appendFile(LOGINBOOK_SPOOL, `${body}\n`, { mode: 0o600 }).catch(console.error);
  }
}
