/** The view lives after the `#`, so that a link, a reload and Back all bring it back. */
const address = {
  /** Each has `save(parameters)` and `restore(parameters)`. */
  parts: [],

  /** `isStep` says that Back should undo this change alone. */
  save(isStep) {
    const parameters = new URLSearchParams();
    for (const part of this.parts) part.save(parameters);
    const hash = parameters.toString().replaceAll("%2F", "/");
    if (hash === location.hash.slice(1)) return;
    history[isStep ? "pushState" : "replaceState"](null, "", `#${hash}`);
  },

  restore() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    for (const part of this.parts) part.restore(parameters);
  },
};
