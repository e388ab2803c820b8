// The node words its advice for the command line. Here it is worded for the page.

const REWORDED = [
  ["--plan", "a plan"],
  ["--allow-loss", "“Drop what does not fit”"],
  ["--archived", "“Include archived”"],
  ["--holder", "“Only from node”"],
  ["--hide", "“Hide fields”"],
  ["with --space", "in the list of spaces"],
];
const COMMAND = /'xm [^']*'/g;
// What the console has a page or a button for. Any other command is still worth naming.
const HAS_A_PAGE = /'xm (undo|job|node|proposal|outbox|\w+ list)\b/;

export function plainly(message) {
  const [fact, ...advice] = REWORDED.reduce((text, pair) => text.replaceAll(...pair), String(message)).split("; ");
  const fits = (each) => !HAS_A_PAGE.test(each) && !/(^|\s)--[a-z]/.test(each.replace(COMMAND, ""));
  return [fact, ...advice.filter(fits)].join("; ");
}

// Only where a result has the node's own words. Stored values lie deeper, under other names.
export function withPlainMessages(result) {
  for (const part of [result, result.migration, result.error, ...(Array.isArray(result.items) ? result.items : [])]) {
    for (const name of ["refusal", "problem", "message"]) if (typeof part?.[name] === "string") part[name] = plainly(part[name]);
  }
  return result;
}
