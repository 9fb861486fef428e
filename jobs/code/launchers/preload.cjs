// Loaded into every node process. If that is jest or vitest, asks it for a report in JSON.
const [, runner] = /\/(jest|vitest)(?:\.[cm]?js)?$/.exec(process.argv[1] ?? "") ?? [];

// What a test starts is no part of the report.
if (runner && !process.env.TACHAVA_REPORTING) {
  process.env.TACHAVA_REPORTING = "1";
  const report = `${__dirname}/reports/${process.pid}.jest`;
  require("fs").writeFileSync(report, "");
  const added = {
    jest: ["--json", `--outputFile=${report}`, "--watch=false", "--watchAll=false"],
    vitest: ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`, "--run"],
  }[runner];
  // A runner refuses an option that is given twice.
  const valued = /^--(reporter|outputFile(\.\w+)?)$/;
  const replaced = /^--(reporter|outputFile(\.\w+)?|json|run|watch(All)?)(=|$)/;
  const words = process.argv
    .slice(2)
    .filter((word, n, all) => !replaced.test(word) && !valued.test(all[n - 1] ?? ""));
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, ...added);
  process.argv.splice(2, Infinity, ...words);
}
