// One request and its reply. Only this file holds the token.

import { BY_CODE, InvalidInput, Unreachable, XmError } from "./errors.js";
import type { Failure } from "./generated.js";

interface Reply {
  result: unknown;
  notices: string[];
}

export class Endpoint {
  readonly #url: string;
  readonly #token: string;

  constructor(url: string, token: string) {
    // fetch would quote a bad header or URL in its error.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new InvalidInput("the token must be what 'xm cap export NAME --format token' prints");
    }
    if (!/^https?:\/\/[^\s@?#]+$/i.test(url)) {
      throw new InvalidInput("the url must be like http://127.0.0.1:8556, with no password or query");
    }
    this.#url = url.replace(/\/+$/, "");
    this.#token = token.trim();
  }

  async post(operation: string, query: URLSearchParams, args: object, signal?: AbortSignal): Promise<Reply> {
    const body = asJson(args);
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const url = `${this.#url}/v1/${encodeURIComponent(operation)}?${query}`;
    let response: Response, text: string;
    try {
      response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
      text = await response.text();
    } catch (cause) {
      if (signal?.aborted) throw signal.reason;
      throw new Unreachable(`no reply from ${this.#url}`, { cause });
    }
    const reply = response.ok ? parsed(text) : undefined;
    if (reply?.result !== undefined && Array.isArray(reply.notices)) return reply as Reply;
    // A refusal may quote the request.
    throw failure(response, parsed(text.replaceAll(this.#token, "TOKEN"))?.error);
  }
}

function asJson(args: object): string {
  return JSON.stringify(args, (_, value) => {
    // It would be sent as null, which clears a property.
    if (typeof value === "number" && !Number.isFinite(value)) throw new InvalidInput(`JSON has no ${value}`);
    return value;
  });
}

function parsed(text: string): Partial<Reply & Failure> | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function failure({ status, headers }: Response, error?: Failure["error"]): XmError {
  const facts = { status, retryAfter: Number(headers.get("retry-after")) || undefined };
  if (typeof error?.message !== "string") {
    const kind = status >= 502 && status <= 504 ? Unreachable : XmError;
    return new kind(`the reply, of status ${status}, is not one of xm's`, facts);
  }
  const { code, message, ...details } = error;
  return new (BY_CODE[code] ?? XmError)(message, { ...facts, details });
}
