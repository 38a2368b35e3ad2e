/** The work is `{manifest, policy, namespace}`. This keeps it for the tab, and puts it in a link. */

const STORAGE_KEY = "plimsoll-playground";
const FRAGMENT = "#work=";
const MAX_LINK_LENGTH = 500_000;
const MAX_UNPACKED_BYTES = 8 << 20;

export const FIELDS = ["manifest", "policy", "namespace"];

export const isSame = (one, other) => FIELDS.every((field) => one[field] === other[field]);

/** What `save` kept, or null. A browser may forbid storage. */
export function restore() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

/** Whether the work was kept. Where there is not room for both, the undo history gives way. */
export function save({ work, done, undone }) {
  for (const state of [{ work, done, undone }, { work }, null]) {
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
      return state !== null;
    } catch {
      continue;
    }
  }
  return false;
}

/** A link with the work in its fragment, which browsers send to no server. Null if it is too long. */
export async function linkTo(work) {
  const packed = new Blob([JSON.stringify(work)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const text = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return text.length > MAX_LINK_LENGTH ? null : new URL(FRAGMENT + text, location.href).href;
}

export const hasLink = () => location.hash.startsWith(FRAGMENT);

/** The work in the address, which is then taken out of it. Throws if it is damaged. */
export async function takeFromLink() {
  const base64 = location.hash.slice(FRAGMENT.length).replaceAll("-", "+").replaceAll("_", "/");
  history.replaceState(null, "", location.pathname + location.search);
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const work = await new Response(unpacked.pipeThrough(atMost(MAX_UNPACKED_BYTES))).json();
  return Object.fromEntries(FIELDS.map((field) => [field, String(work[field] ?? "")]));
}

function atMost(bytes) {
  return new TransformStream({
    transform(chunk, output) {
      if ((bytes -= chunk.length) < 0) throw new RangeError("the link unpacks to too much");
      output.enqueue(chunk);
    },
  });
}
