/** Forms that submit once at a time, and show each error beside its field. */
import {
  type ComponentChildren,
  createContext,
  type InputHTMLAttributes,
  type TargetedSubmitEvent,
} from "preact";
import { useContext, useEffect, useId, useRef, useState } from "preact/hooks";
import { UserError } from "../api/errors.ts";

const FieldErrors = createContext<Record<string, string>>({});

/** Return the text of a named control, or of the submit button with that name. */
export type ReadField = (name: string) => string;

interface FormProps {
  label: string;
  onSubmit: (readField: ReadField, form: HTMLFormElement) => Promise<unknown>;
  children: ComponentChildren;
}

const listControls = (form: HTMLFormElement) => [
  ...form.querySelectorAll<HTMLInputElement>("input[name], select[name]"),
];

function checkControls(form: HTMLFormElement): void {
  const problems = listControls(form)
    .filter((control) => !control.validity.valid)
    .map((control) => {
      const prompt =
        control.type === "radio" || control.type === "file" ? "Choose one." : "Fill this in.";
      return [control.name, control.validity.valueMissing ? prompt : control.validationMessage];
    });
  if (problems.length) throw new UserError("", Object.fromEntries(problems));
}

export function Form({ label, onSubmit, children }: FormProps) {
  const formRef = useRef<HTMLFormElement>(null);
  const isRunningRef = useRef(false);
  const [isBusy, setIsBusy] = useState(false);
  const [errors, setErrors] = useState<{ fields: Record<string, string>; general?: string }>({
    fields: {},
  });

  useEffect(() => {
    const controls = formRef.current ? listControls(formRef.current) : [];
    controls.find(({ name }) => name in errors.fields)?.focus();
  }, [errors]);

  async function handleSubmit(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (isRunningRef.current) return;
    const form = event.currentTarget;
    const values = new FormData(form, event.submitter);
    isRunningRef.current = true;
    setIsBusy(true);
    try {
      checkControls(form);
      await onSubmit((name) => String(values.get(name) ?? ""), form);
      setErrors({ fields: {} });
    } catch (error) {
      const fields = error instanceof UserError ? error.fields : {};
      const names = listControls(form).map(({ name }) => name);
      const unplaced = Object.entries(fields).filter(([name]) => !names.includes(name));
      const general = Object.keys(fields).length
        ? unplaced.map(([, message]) => message).join(" ")
        : (error as Error).message;
      setErrors({ fields, general });
    }
    isRunningRef.current = false;
    setIsBusy(false);
  }

  return (
    <form
      ref={formRef}
      class="stack"
      aria-label={label}
      aria-busy={isBusy}
      noValidate
      onSubmit={handleSubmit}
    >
      <FieldErrors.Provider value={errors.fields}>{children}</FieldErrors.Provider>
      {errors.general && (
        <p class="notice danger" role="alert">
          {errors.general}
        </p>
      )}
    </form>
  );
}

interface SubmitButtonProps {
  children: ComponentChildren;
  /** Read as the field `action`. */
  value?: string;
  isSecondary?: boolean;
  isDisabled?: boolean;
}

export function SubmitButton({ children, value, isSecondary, isDisabled }: SubmitButtonProps) {
  return (
    <button
      type="submit"
      name="action"
      value={value}
      class={isSecondary ? undefined : "primary"}
      aria-disabled={isDisabled}
      onClick={(event) => (isDisabled || event.detail > 1) && event.preventDefault()}
    >
      {children}
    </button>
  );
}

interface LabelProps {
  label: string;
  name: string;
  hint?: ComponentChildren;
}

function useField({ name, hint }: Omit<LabelProps, "label">) {
  const id = useId();
  const error = useContext(FieldErrors)[name];
  const description = (
    <div id={`${id}-description`} class="field-description">
      {error && (
        <p class="field-error" role="alert">
          {error}
        </p>
      )}
      {hint && <p class="note">{hint}</p>}
    </div>
  );
  const attributes = {
    id,
    name,
    "aria-invalid": Boolean(error),
    "aria-describedby": `${id}-description`,
  };
  return { attributes, description };
}

type InputAttributes = Pick<
  InputHTMLAttributes,
  | "value"
  | "defaultValue"
  | "required"
  | "placeholder"
  | "autocomplete"
  | "min"
  | "max"
  | "step"
  | "maxLength"
  | "accept"
  | "readOnly"
  | "onKeyDown"
  | "onFocus"
>;

interface FieldProps extends LabelProps, InputAttributes {
  type?: "text" | "password" | "search" | "number" | "date" | "time" | "datetime-local" | "file";
  suggestions?: string[];
  onValue?: (value: string) => void;
}

export function Field({ label, name, hint, suggestions, onValue, ...input }: FieldProps) {
  const { attributes, description } = useField({ name, hint });
  const listId = suggestions && `${attributes.id}-suggestions`;
  return (
    <div class="field">
      <label for={attributes.id}>{label}</label>
      <input
        autocomplete="off"
        {...attributes}
        {...(input as InputAttributes)}
        list={listId}
        onInput={(event) => onValue?.(event.currentTarget.value)}
      />
      {suggestions && (
        <datalist id={listId}>
          {suggestions.map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      )}
      {description}
    </div>
  );
}

export type Option = [value: string, text: string];

interface ChoiceProps extends LabelProps {
  options: Option[];
  value: string | null;
  onValue: (value: string) => void;
}

export function SelectField({ label, name, hint, options, value, onValue }: ChoiceProps) {
  const { attributes, description } = useField({ name, hint });
  return (
    <div class="field">
      <label for={attributes.id}>{label}</label>
      <select
        {...attributes}
        value={value ?? ""}
        onChange={(event) => onValue(event.currentTarget.value)}
      >
        {options.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
      {description}
    </div>
  );
}

export function RadioField({ label, name, hint, options, value, onValue }: ChoiceProps) {
  const { attributes, description } = useField({ name, hint });
  return (
    <fieldset class="field" aria-describedby={attributes["aria-describedby"]}>
      <legend>{label}</legend>
      {options.map(([option, text]) => (
        <label key={option} class="choice">
          <input
            type="radio"
            name={name}
            value={option}
            required
            checked={option === value}
            onChange={() => onValue(option)}
          />
          {text}
        </label>
      ))}
      {description}
    </fieldset>
  );
}
