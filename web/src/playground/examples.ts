// The programs of the menu. The test suite runs them on every engine, by the `// expect:` lines that are cut here.

import boxes from "../../../examples/playground/boxes.nyash";
import cleanUp from "../../../examples/playground/clean_up.nyash";
import delegation from "../../../examples/playground/delegation.nyash";
import drawing from "../../../examples/playground/drawing.nyash";
import enums from "../../../examples/playground/enums.nyash";
import generators from "../../../examples/playground/generators.nyash";

const files = {
  Boxes: boxes,
  Delegation: delegation,
  "Exact clean-up": cleanUp,
  Generators: generators,
  "Enums and match": enums,
  "A drawing": drawing,
};

export const examples = new Map(
  Object.entries(files).map(([title, text]) => [title, text.replace(/\s*\/\/ expect:[^]*/, "\n")]),
);
