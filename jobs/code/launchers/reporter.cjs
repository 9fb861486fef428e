// A reporter for `node --test`. Node's own ones do not tell a file that fails from a test that does.
const { readFileSync } = require("fs");
const { resolve } = require("path");

module.exports = async function* (events) {
  const open = [];
  const results = [];
  for await (const { type, data } of events) {
    if (type === "test:start") open[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = (data.file ?? "").replace(/^file:\/\//, "");
    const isFile = data.nesting === 0 && resolve(data.name) === file;
    results.push({
      file,
      names: isFile ? [] : [...open.slice(0, data.nesting), data.name],
      passed: type === "test:pass",
      skipped: [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false),
      suite: data.details?.type === "suite",
      failure: data.details?.error?.failureType,
      declares: isFile && readFileSync(file, "utf8").includes("node:test"),
    });
  }
  yield JSON.stringify(results);
};
