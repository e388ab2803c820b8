// The first page: what agents know about a project, what they learned and when, and what they are told.

import { AS_AGENT, call, unlessAbsent } from "../api.js";
import { emptySpace, searchBox, statusBadges } from "./browse.js";
import { button, confirmed, field, form, submit } from "../controls.js";
import { remove, restore } from "../deciding.js";
import { badge, block, card, code, count, cut, empty, h, heading, muted, note, notes, recordLink, row, section, show, spaceOf, stack, tabs, text, time, toast } from "../dom.js";
import { draftOf, editor } from "./editor.js";
import { later, paged, tabbed } from "../loading.js";
import { href, refresh } from "../place.js";

const PAGE = 30;
const SHOWN_CHARACTERS = 600;
const SOURCES = { user: "yours, in every project", conversation: "learned in conversation" };

const isExchange = (memory) => memory.type === "exchange" && "prompt" in memory.properties;
const said = (who, words) => words && h("p.said", null, muted(who), h("span.text", null, cut(text(words), SHOWN_CHARACTERS)));

function body(memory) {
  const { content, prompt, answer, files, recalled } = memory.properties;
  if (!isExchange(memory)) return h("p.text", null, typeof content === "string" && !memory.properties.role ? cut(content, SHOWN_CHARACTERS) : memory.passage);
  return [said("You", prompt), said("Agent", answer), said("Edited", files?.join?.(", ")), Array.isArray(recalled) && recalledFor(recalled)];
}

function recalledFor(ids) {
  const line = async (ref) => {
    const found = await call("recall.get", { ref }, AS_AGENT).catch(unlessAbsent);
    return h("li", null, found ? recordLink(found, found.passage) : muted("One that is gone, or not in your view"));
  };
  const ontoggle = () => details.append(later(async () => h("ul", null, await Promise.all(ids.map(line)))));
  const details = h("details", null, h("summary", null, `${count(ids.length, "memory", "memories")} recalled for this prompt`));
  details.addEventListener("toggle", ontoggle, { once: true });
  return details;
}

async function forget(memory) {
  if (!isExchange(memory)) return remove(memory, "Forget");
  const warning = h("p", null, "What was learned from it is forgotten too. It stays in history, and you can restore it.");
  if (!(await confirmed("Forget this exchange?", "Forget", said("You", memory.properties.prompt), warning))) return false;
  return call("forget", { refs: [memory.id] }, spaceOf(memory));
}

async function makeRule(here, memory) {
  const words = h("textarea", { rows: 1 }, text(memory.properties.content ?? memory.properties.prompt ?? memory.passage));
  const isOwn = memory.source === "user";
  const reach = muted(`Agents are told it at the start of every conversation${isOwn ? ", in every project" : " here"}.`);
  if (!(await confirmed("Make this a rule?", "Make a rule", field("Wording", words), reach))) return false;
  const rule = { text: words.value, layer: isOwn ? "user" : "project" };
  // No rule is read from a space of conversations.
  const made = await (memory.source === "conversation"
    ? call("instruct", rule, { space: here.project })
    : call("instruction.promote", { ...rule, ref: memory.id }, spaceOf(memory)));
  made.notices.forEach((each) => toast(each));
  return true;
}

// A card changes in its place, so that nothing else moves under the pointer.
function memoryCard(here, memory) {
  const element = card();
  const reload = async (...more) => {
    memory = { ...(await call("recall.get", { ref: memory.id }, spaceOf(memory))), source: memory.source };
    draw(more);
  };
  const edit = async () => show(element, await editor(memory, reload));
  const forgotten = () =>
    show(element, row(muted("Forgotten."), here.may("history") && button("Restore", async () => (await restore(memory)) && reload(), "quiet")));
  const draw = (...more) => {
    const kind = isExchange(memory) ? (memory.properties.client ?? "conversation") : memory.type;
    const mayEdit = here.may("update") && memory.type !== "text";
    const actions = h(
      "div.actions",
      null,
      mayEdit && button("Correct", edit),
      here.may("instruct") && !memory.archived && button("Make a rule", async () => (await makeRule(here, memory)) && reload(note("It is a rule now."))),
      here.may("delete") && button("Forget", async () => (await forget(memory)) && forgotten(), "danger"),
    );
    const when = recordLink(memory, time(memory.at, "", here.q ? undefined : { timeStyle: "short" }));
    const source = !isExchange(memory) && memory.type !== "message" && Object.hasOwn(SOURCES, memory.source) && muted(SOURCES[memory.source]);
    show(element, row(when, badge(text(kind), isExchange(memory) ? "plain" : "accent"), statusBadges(memory), source, actions), body(memory), more);
    if (mayEdit && draftOf(memory)) show(element, later(() => editor(memory, reload)));
  };
  draw();
  return element;
}

function dayOf(stamp) {
  const [day, today] = [new Date(stamp), new Date()].map((date) => date.setHours(0, 0, 0, 0));
  return { 0: "Today", 1: "Yesterday" }[Math.round((today - day) / 86_400_000)] ?? new Date(stamp).toLocaleDateString([], { dateStyle: "full" });
}

function timeline(here, only) {
  const remember = async (data) => {
    const stored = await call("remember", { text: data.get("text") }, { space: here.project });
    [stored.new ? "Remembered." : "That is remembered already.", ...stored.notices].forEach((each) => toast(each));
    refresh();
  };
  const input = h("input.grow", { name: "text", "aria-label": "Something to remember", placeholder: "Something to remember", required: true });
  const days = (items) => [...Map.groupBy(items, ({ at }) => dayOf(at))].map(([day, memories]) => section(day, memories.map((each) => memoryCard(here, each))));
  const none = () => (only === "conversations" ? empty("No conversations", "They are captured once you run ", code("xm setup claude-code")) : emptySpace(here));
  return [
    here.may("create") && only !== "conversations" && form(remember, row(input, submit("Remember"))),
    paged("timeline", (cursor) => call("recall.timeline", { only, limit: PAGE, cursor }), ({ items }) => (items.length ? days(items) : none())),
  ];
}

function told() {
  const tryPrompt = async (data) => {
    const reply = await call("recall.prompt", { text: data.get("prompt") }, AS_AGENT);
    return [notes(reply), reply.text ? block(reply.text) : empty("Nothing would be recalled", "No memory bears on that prompt.")];
  };
  const input = h("input.grow", { name: "prompt", "aria-label": "A prompt", placeholder: "A prompt", required: true });
  return [
    section("With a prompt", form(tryPrompt, row(input, submit("Try it")))),
    section("At the start of a conversation", later(async () => block((await call("recall.start", {}, AS_AGENT)).text))),
  ];
}

async function found(here) {
  const { items } = await call("recall", { text: here.q, limit: PAGE }, AS_AGENT);
  return items.length ? items.map((each) => memoryCard(here, each)) : empty("Nothing matches", "Try fewer or other words.");
}

export function home(here) {
  const folder = here.spaces.find(({ name }) => name === here.project)?.folder;
  const title = [heading(here.space, folder && muted(folder)), searchBox(here, "home", "What do agents know about…")];
  const parts = {
    all: ["Timeline", () => timeline(here)],
    memories: ["Memories", () => timeline(here, "memories")],
    conversations: ["Conversations", () => timeline(here, "conversations")],
    told: ["What agents are told", told],
  };
  const content = stack(here.q ? [title, later(() => found(here))] : tabbed(here, title, parts));
  const projects = here.spaces.filter((each) => "folder" in each || [here.project, "default"].includes(each.name));
  const entry = ({ name }) => [h("span", null, name), href("home", { space: name }), name === here.project];
  return projects.length > 1 ? h("div.split", null, tabs("Projects", projects.map(entry), "types"), content) : content;
}
