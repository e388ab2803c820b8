// The errors of xm, named as in the Python client.

import type { Failure } from "./generated.js";

type Code = Failure["error"]["code"];

interface Facts {
  status?: number;
  retryAfter?: number;
  details?: Record<string, unknown>;
  cause?: unknown;
}

export class XmError extends Error {
  readonly code: Code = "failed";
  /** The HTTP status, if there was a reply. */
  readonly status?: number;
  /** The seconds after which the same request may pass, if the limit is a rate. */
  readonly retryAfter?: number;
  /** Facts for programs, such as an ambiguous name's candidates. */
  readonly details: Record<string, unknown>;

  constructor(message: string, { status, retryAfter, details = {}, cause }: Facts = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = new.target.name;
    this.status = status;
    this.retryAfter = retryAfter;
    this.details = details;
  }
}

export class InvalidInput extends XmError {
  override readonly code = "invalid";
}
export class Denied extends XmError {
  override readonly code = "denied";
}
export class NotFound extends XmError {
  override readonly code = "not_found";
}
export class Conflict extends XmError {
  override readonly code = "conflict";
}
export class Unreachable extends XmError {
  override readonly code = "unreachable";
}
export class LimitExceeded extends XmError {
  override readonly code = "limit";
}

export const BY_CODE: Record<Code, typeof XmError> = {
  failed: XmError,
  invalid: InvalidInput,
  denied: Denied,
  not_found: NotFound,
  conflict: Conflict,
  unreachable: Unreachable,
  limit: LimitExceeded,
};
