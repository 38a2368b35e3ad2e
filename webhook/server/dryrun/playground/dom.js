/** An element. Children that are strings become text, so nothing that a user wrote is markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child));
  return made;
}
