// Written by `registry setup`, which replaces it. It asks `registry hook opencode` before a skill is used.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";

/** @type {string[]} */
const COMMAND = ["registry", "hook", "opencode"];
const TIMEOUT = 15_000;

/**
 * @typedef {{ decision?: string, reason?: string, systemMessage?: string,
 *   hookSpecificOutput?: { tool_input?: { command: string } } }} Answer
 * @typedef {{ type: string, text?: string, url?: string, synthetic?: boolean }} Part
 * @typedef {{ tui: { showToast: (toast: object) => Promise<unknown> } }} Client
 */

/** @param {{ directory: string, client: Client }} context */
export const Registry = async ({ directory, client }) => {
  // Skills are loaded once for all of this folder's conversations.
  const session_id = randomUUID();

  /** @param {string} message */
  const show = (message) => client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});

  /**
   * @param {object} event
   * @returns {Promise<Answer>}
   */
  const call = (event) =>
    new Promise((resolve, reject) => {
      const [program, ...words] = COMMAND;
      const child = execFile(program, words, { timeout: TIMEOUT }, (error, stdout) => {
        try {
          if (error) throw error;
          resolve(JSON.parse(stdout || "{}"));
        } catch (cause) {
          reject(cause);
        }
      });
      child.stdin?.on("error", () => {}).end(JSON.stringify({ session_id, cwd: directory, ...event }));
    });

  /**
   * A failure of ours refuses a skill, and nothing else.
   * @param {object} event
   * @param {boolean} isSkill
   */
  const ask = async (event, isSkill) => {
    const reason = "The skill registry could not check this skill, so it is not used. Run `registry doctor`.";
    /** @type {Answer} */
    const answer = await call(event).catch(() => (isSkill ? { decision: "deny", reason } : {}));
    const line = answer.reason ?? answer.systemMessage;
    if (line) show(line);
    if (answer.decision === "deny") throw new Error(answer.reason);
    return answer;
  };

  const { systemMessage } = await call({ hook_event_name: "SessionStart" }).catch(() => /** @type {Answer} */ ({}));
  // At the start there is no screen to show it on yet.
  let waiting = systemMessage;

  return {
    /**
     * @param {{ tool: string }} input
     * @param {{ args: { command?: string } }} output
     */
    "tool.execute.before": async ({ tool }, { args }) => {
      if (!["skill", "read", "bash"].includes(tool)) return;
      const event = { hook_event_name: "tool.execute.before", tool_name: tool, tool_input: args };
      const rewritten = (await ask(event, tool === "skill")).hookSpecificOutput?.tool_input;
      if (rewritten) args.command = rewritten.command;
    },
    /** @param {{ command: string }} input */
    "command.execute.before": async ({ command }) => {
      await ask({ hook_event_name: "command.execute.before", command_name: command }, true);
    },
    /**
     * @param {unknown} _input
     * @param {{ parts: Part[] }} output
     */
    "chat.message": async (_input, { parts }) => {
      if (waiting) show(waiting);
      waiting = undefined;
      const files = parts.flatMap(({ url }) => (url?.startsWith("file:") ? [`@"${fileURLToPath(url)}"`] : []));
      if (files.length > 0) await ask({ hook_event_name: "chat.message", prompt: files.join(" ") }, false);
    },
  };
};
