import { CopyButton } from "../ui/parts.js";
import { abridge } from "./abridge.js";
import { Switch } from "./controls.js";
import type { Snippets } from "./snippets.js";

/** The language that was picked last. The chat and every action share it. */
export interface Language {
  picked: string;
  pick: (language: string) => void;
}

function Listing({ code }: { code: string }) {
  const ends = abridge(code);
  if (!ends) return code;
  // Each end is a block of its own, so the one that does not change is not laid out again.
  return (
    <>
      <span>{ends[0]}</span>
      <span className="omitted">The middle is not shown. Copy has all of it.</span>
      <span>{ends[1]}</span>
    </>
  );
}

interface CodeProps {
  /** Absent while the call is not complete. `missing` then says what it lacks. */
  snippets: Snippets | undefined;
  /** Cheaper code to show in place of `snippets`, which looks the same when abridged. */
  preview?: Snippets;
  missing?: string;
  language: Language;
}

/** The code for a call. */
export function Code({ snippets, preview = snippets, missing, language: { picked, pick } }: CodeProps) {
  const languages = Object.keys(snippets ?? {});
  const language = languages.includes(picked) ? picked : (languages[0] ?? "");
  const generate = snippets?.[language];
  const code = preview?.[language]?.();
  return (
    <section className="code" aria-labelledby="snippet">
      <div className="row heading">
        <h3 id="snippet">The same call in your code</h3>
        {generate && (
          <div className="row">
            {languages.length > 1 && <Switch label="Language" options={languages} value={language} onChange={pick} />}
            <CopyButton getText={generate} />
          </div>
        )}
      </div>
      {code ? (
        <pre className="snippet" tabIndex={0}>
          <Listing code={code} />
        </pre>
      ) : (
        <p className="empty">{missing}</p>
      )}
    </section>
  );
}
