// The ticket is kept for this tab alone, where no other site or port can read it.
const ticketKey = "ticket";

export class Refused extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @template {keyof Operations} Name
 * @param {Name} name
 * @param {Operations[Name][0]} input
 * @returns {Promise<Operations[Name][1]>}
 */
export async function call(name, input) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem(ticketKey) ?? ""}` },
    body: JSON.stringify(input),
  }).catch(() => {
    throw new Refused("The broker does not answer.", 0);
  });
  if (response.ok) return response.json();
  if (response.status === 401 && name !== "session") signOut();
  const isOurs = response.headers.get("Content-Type") === "application/json";
  throw new Refused(isOurs ? (await response.json()).error : await response.text(), response.status);
}

/** @param {string} user @param {string} password */
export async function signIn(user, password) {
  sessionStorage.setItem(ticketKey, await call("sign-in", { user, password }));
}

export function signOut() {
  sessionStorage.removeItem(ticketKey);
  location.reload();
}
