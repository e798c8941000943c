import { CopyButton, count } from "../ui/parts.js";
import { Switch } from "./controls.js";
import type { Snippets } from "./snippets.js";

/** The language that was picked last. The chat and every action share it. */
export interface Language {
  picked: string;
  pick: (language: string) => void;
}

/** The code is laid out again at each key, so a long one shows only this many characters from each end. */
const shownAtEachEnd = 2000;

function abridge(code: string): string {
  const omitted = code.length - 2 * shownAtEachEnd;
  if (omitted < shownAtEachEnd) return code;
  return `${code.slice(0, shownAtEachEnd)}\n\n… ${count(omitted, "more character")}, which Copy includes …\n\n${code.slice(-shownAtEachEnd)}`;
}

/** The code for a call. Without `snippets`, the call is not complete yet, and `missing` says what it lacks. */
export function Code({ snippets, missing, language: { picked, pick } }: { snippets: Snippets | undefined; missing?: string; language: Language }) {
  const languages = Object.keys(snippets ?? {});
  const language = languages.includes(picked) ? picked : (languages[0] ?? "");
  const code = snippets?.[language]?.();
  return (
    <section className="code" aria-labelledby="snippet">
      <div className="row heading">
        <h3 id="snippet">The same call in your code</h3>
        {code && (
          <div className="row">
            {languages.length > 1 && <Switch label="Language" options={languages} value={language} onChange={pick} />}
            <CopyButton text={code} />
          </div>
        )}
      </div>
      {code ? (
        <pre className="snippet" tabIndex={0}>
          {abridge(code)}
        </pre>
      ) : (
        <p className="empty">{missing}</p>
      )}
    </section>
  );
}
