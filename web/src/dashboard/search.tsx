import { useState } from "preact/hooks";

/** A search box, and a test of whether some texts together contain all of its words. */
export function useSearch(label: string) {
  const [text, setText] = useState("");
  const words = text.toLowerCase().split(/\s+/);
  return {
    searchBox: (
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    ),
    isMatch: (...texts: string[]) =>
      words.every((word) => texts.join(" ").toLowerCase().includes(word)),
  };
}
