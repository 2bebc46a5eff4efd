// Node's own modules. A bundler for browsers fails at any import of one that it can see, even if that never runs.

interface Builtins {
  "node:fs/promises": typeof import("node:fs/promises");
  "node:worker_threads": typeof import("node:worker_threads");
}

export function builtin<Name extends keyof Builtins>(name: Name): Promise<Builtins[Name]> {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ name);
}
