import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface TitledProps {
  title: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

/** `children` is the line under the title. */
export function PageHeader({ title, actions, children }: TitledProps) {
  useEffect(() => {
    document.title = `${title} - classpulse`;
  }, [title]);
  return (
    <div class="row spread page-header">
      <div>
        <h1>{title}</h1>
        {children && <p class="note">{children}</p>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

export function Card({ title, actions, children }: TitledProps) {
  return (
    <section class="card">
      <div class="row spread">
        <h2>{title}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}

/** Stands in for data that has not arrived, or that the service refused. */
export function Placeholder({ error }: { error?: Error | null }) {
  return error ? (
    <p class="notice danger" role="alert">
      {error.message}
    </p>
  ) : (
    <p class="note loading">Loading…</p>
  );
}

interface TableProps {
  label: string;
  columns: string[];
  children: ComponentChildren;
}

export function Table({ label, columns, children }: TableProps) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="table-scroll" tabIndex={0} aria-label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}
