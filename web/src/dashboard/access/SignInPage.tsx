import { useEffect } from "preact/hooks";
import { type ApiError, createFieldError } from "../../api/errors.ts";
import { signIn, signOutReason } from "../../api/session.ts";
import { parseToken } from "../../api/token.ts";
import { Field, Form, type ReadField, SubmitButton } from "../../components/Form.tsx";
import { PageHeader } from "../../components/layout.tsx";

async function submitToken(readField: ReadField, form: HTMLFormElement): Promise<void> {
  const token = parseToken(readField("token"));
  if (!token)
    throw createFieldError(
      "token",
      "This contains characters that no token has. Copy the token again.",
    );
  form.reset();
  signIn(token);
}

export function SignInPage({ refusal }: { refusal: ApiError }) {
  const reason = refusal.status === 401 ? signOutReason.value : refusal.message;
  useEffect(() => document.querySelector<HTMLElement>("input[name=token]")?.focus(), []);
  return (
    <div class="card sign-in">
      <PageHeader title="Sign in" />
      <div role="status">{reason && <p class="notice warning">{reason}</p>}</div>
      <Form label="Sign in" onSubmit={submitToken}>
        <Field
          label="Token"
          name="token"
          type="password"
          autocomplete="current-password"
          required
          hint={
            <>
              Ask whoever runs classpulse for one. Their own is in the file <code>token</code> in
              the data directory.
            </>
          }
        />
        <SubmitButton>Sign in</SubmitButton>
      </Form>
    </div>
  );
}
