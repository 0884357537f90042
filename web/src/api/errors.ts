/** An error whose message is meant for the user. `fields` maps form field names to messages. */
export class UserError extends Error {
  readonly fields: Record<string, string>;

  constructor(message: string, fields: Record<string, string> = {}) {
    super(message);
    this.fields = fields;
  }
}

export const createFieldError = (field: string, message: string) =>
  new UserError(message, { [field]: message });

/** The service refused the request. */
export class ApiError extends UserError {
  readonly status: number;

  constructor(status: number, body: unknown) {
    const { detail, field } = (body ?? {}) as {
      detail?: string | { loc: (string | number)[]; msg: string }[];
      field?: string;
    };
    const problems = Array.isArray(detail)
      ? detail.map(({ loc, msg }) => [String(loc[1] ?? ""), msg] as const)
      : [[field ?? "", detail ?? describeStatus(status)] as const];
    super(problems.map(([, message]) => message).join(" "), Object.fromEntries(problems));
    this.status = status;
  }
}

/** No answer arrived, or the service is restarting. The same request may succeed later. */
export class ConnectionError extends UserError {
  constructor() {
    super("The service did not answer. Try again when the connection is back.");
  }
}

function describeStatus(status: number): string {
  return status === 413 ? "That is too large to send." : `The service failed (HTTP ${status}).`;
}
