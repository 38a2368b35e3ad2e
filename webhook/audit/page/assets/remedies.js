const HOW_TO_MEASURE = "Plimsoll's audit pod measures a workload while its pods run, so this mostly takes "
  + "waiting. For storage the audit pod has to read the kubelets, which on kubeadm and kind takes the "
  + "chart's value audit.kubelets.insecureTLS=true. One that never runs is measured only by its history, "
  + "with --prometheus URL. A limit that you write yourself needs no measuring.";

/** For each tag: what it means and what to do, then a namespace's step for so many workloads. */
const REMEDIES = {
  denied: [
    "Plimsoll refuses it as it is written. Correct its manifest as the message says.",
    (some) => `correct ${some}`,
  ],
  unjudged: [
    "It could not be checked, so nothing here says that it is safe.",
    (some) => `see why ${some} could not be checked`,
  ],
  "denied if enforced": [
    "Correct its manifest before you label its namespace.",
    (some) => `correct ${some} that would be refused`,
  ],
  killed: [
    "It was killed at a limit that Plimsoll set. The audit pod raises such a limit by itself, unless "
      + "the raise is withheld. To settle it now, write the recommended sizes.",
    (some) => `raise the limits of ${some} being killed`,
  ],
  "limit-below-use": [
    "It would be killed or evicted at this limit, or comes close. Wait for the audit pod to learn a "
      + "larger size, or write the recommended sizes.",
    (some) => `raise the limits of ${some} that would be killed`,
  ],
  quota: [
    "The quota would refuse its new pods. This figure is without the recommended sizes; Quotas, below, has both.",
    () => "raise its quota",
  ],
  autoscaler: [
    "Its HorizontalPodAutoscaler would scale at a different load.",
    (some) => `check the autoscaling of ${some}`,
  ],
  "running-unenforced": [
    "These pods started without Plimsoll's patch, and keep their sizes until they are replaced.",
    (some) => `restart ${some}`,
  ],
  "killed-at-own-limit": ["Plimsoll never raises a limit that it did not supply. Raise it where it is written."],
  unmeasured: [`It is not known whether this limit is enough. ${HOW_TO_MEASURE}`],
  withheld: ["It needs more than Plimsoll may give it. Lift that bound, or write a limit of your own."],
};

function duration(seconds) {
  const [length, unit] = seconds < 7200 ? [60, "minute"] : seconds < 172_800 ? [3600, "hour"] : [86_400, "day"];
  return counted(Math.ceil(seconds / length), unit);
}

function capitalised(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/** The time is counted from when the page was made, since the page may be read much later. */
function timeToWait({ waits }, made) {
  if (waits.length === 0 || waits.includes(null)) return null;
  const seconds = waits.reduce((a, b) => Math.max(a, b));
  return { length: duration(seconds), until: utc(new Date(Date.parse(made) + seconds * 1000)) };
}

/** Whether the policy is enforced in a namespace, or what that would take. */
function standingOf({ command }, { isInstalled, isSwitchedOff }) {
  if (!isInstalled) return "No installation was read. If there is none, install Plimsoll, and label this namespace once it is ready.";
  const standing = command ? "To enforce the policy here, once it is ready:" : "It takes no label. The policy applies here, as far as its overrides and exceptions allow.";
  return isSwitchedOff ? `The emergency switch is on, so nothing is enforced now. ${standing}` : standing;
}

/** A namespace's next step in a few words, and then in full. `count` takes a tag. */
function nextStep(namespace, count, report) {
  const { isInstalled, isSwitchedOff, made } = report;
  const { state, check, isInDoubt, overfillsNodes, command } = namespace;
  const wait = timeToWait(namespace, made);
  const measuring = wait
    ? `Its workloads will have been measured for long enough ${wait.length} after this report, on ${wait.until}.`
    : count("unmeasured") > 0 && HOW_TO_MEASURE;
  const standing = standingOf(namespace, report);
  if (state === "not ready") {
    const steps = Object.entries(REMEDIES)
      .filter(([tag, [, step]]) => step && count(tag))
      .map(([tag, [, step]]) => step(counted(count(tag), "workload")));
    return [capitalised(steps.join("; ") || "see to its workloads at risk"), "Open each of its workloads for the remedy, then audit again.", measuring, standing];
  }
  if (state === "unknown") {
    if (isInDoubt) return [overfillsNodes ? "Check that the nodes have room" : "Check what the audit could not", check, measuring, standing];
    if (!isInstalled) return ["Install Plimsoll, to measure it", check, measuring, standing];
    if (wait) return [`Wait ${wait.length} for measurements`, measuring, standing];
    return [`Get ${counted(count("unmeasured"), "workload")} measured`, measuring, check, standing];
  }
  if (state === "empty") return [command ? "Ask what will run here" : "Nothing to do", "It is empty now, but may run pods later.", standing];
  const step = [
    !isInstalled && "Install Plimsoll, then label it",
    isSwitchedOff && "Turn the emergency switch off",
    command && "Label it, to enforce the policy",
    count("warned") && `Review ${counted(count("warned"), "workload")} with warnings`,
  ].find((each) => each);
  return [step ?? "Nothing to do", "Nothing in it would be denied or at risk.", standing];
}
