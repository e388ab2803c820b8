// Written by 'xm setup opencode', which replaces any change. It runs 'xm hook', and never fails OpenCode.
import { spawnSync } from "node:child_process";

const settings = {};

const EDIT_TOOLS = ["edit", "write", "multiedit", "patch", "apply_patch"];

export const XmMemory = async ({ client, directory }) => {
  // For each conversation: whether it is a sub-agent's, its briefing, and the turn that is under way.
  const sessions = new Map();

  // Not asynchronous, since 'opencode run' exits as soon as the session is idle.
  const hook = (step, id, event) => {
    if (!settings.steps.includes(step)) return "";
    const [program, ...start] = settings.program;
    const input = JSON.stringify({ session_id: id, cwd: directory, ...event });
    const words = [...start, "hook", step, "opencode", ...settings.options];
    return spawnSync(program, words, { input, encoding: "utf8", timeout: 10_000 }).stdout?.trim() ?? "";
  };

  const open = async (id) => {
    if (!sessions.has(id)) {
      const found = await client.session.get({ path: { id } }).catch(() => null);
      const isChild = Boolean(found?.data?.parentID);
      sessions.set(id, { isChild, briefing: isChild ? "" : hook("start", id, {}) });
    }
    return sessions.get(id);
  };

  const capture = (id) => {
    const turn = sessions.get(id)?.turn;
    if (!turn?.prompt) return;
    const prompt_response = [...turn.answers.values()].join("\n\n");
    hook("capture", id, { turn_id: turn.id, prompt: turn.prompt, prompt_response, edited_files: turn.files });
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const session = await open(sessionID);
      if (session.isChild) return;
      if (session.turn?.isOpen) capture(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      session.turn = { id: message.id, prompt, isOpen: true, replies: new Set(), answers: new Map(), files: [] };
      const text = prompt && hook("prompt", sessionID, { prompt });
      if (text) {
        const id = `${typed.at(-1).id}xm`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = sessions.get(sessionID)?.briefing;
      if (briefing) system.push(briefing);
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!EDIT_TOOLS.includes(tool)) return;
      const patched = (result?.metadata?.files ?? []).map((file) => file.filePath);
      sessions.get(sessionID)?.turn?.files.push(...[args?.filePath, ...patched].filter(Boolean));
    },

    event: async ({ event: { type, properties } }) => {
      const { info, part } = properties ?? {};
      const id = properties?.sessionID ?? info?.sessionID ?? part?.sessionID;
      const session = sessions.get(id);
      const turn = session?.turn;
      if (!turn) return;
      if (type === "message.updated" && info.role === "assistant" && !info.summary) {
        turn.replies.add(info.id);
      } else if (type === "message.part.updated" && part.type === "text" && turn.replies.has(part.messageID)) {
        turn.answers.set(part.id, part.text);
      } else if (type === "session.compacted") {
        session.briefing = hook("start", id, { source: "compact" });
      } else if (type === "session.idle" && turn.isOpen) {
        turn.isOpen = false;
        capture(id);
      }
    },
  };
};
