// The scheduled jobs and their runs, for the admin key.

import { note, oneOf } from "./address.js";
import { get, post } from "./api.js";
import { Card, choices, nothing, table } from "./card.js";
import { html, replace } from "./dom.js";
import { number, relative } from "./format.js";

/** @returns {Panel} */
export function jobs() {
  const card = new Card("jobs", "Jobs");

  /**
   * @param {View} view
   * @param {Promise<unknown>} [running] A run to wait for.
   */
  function update(view, running = Promise.resolve()) {
    card.element.hidden = !view.admin;
    if (!view.admin) return;
    const tab = oneOf("jobs", ["runs"]) ?? "schedule";
    const choose = (/** @type {string} */ value) => {
      note({ jobs: value });
      update(view);
    };
    replace(card.controls, choices("Jobs", [["schedule", "Schedule"], ["runs", "Runs"]], tab, choose));
    const run = (/** @type {string} */ job) => update(view, post(`admin/jobs/${job}/run`));
    if (tab === "runs") card.load(runs(), (all) => [all.length ? history(all, view.now) : nothing("No job has run yet.")]);
    else card.load(running.then(withLastRuns), (all) => [schedule(all, view.now, run)]);
  }

  return { element: card.element, update };
}

/** @param {string} [job] */
async function runs(job) {
  /** @type {{runs: Run[]}} */
  const answer = await get("admin/jobs/runs", { job });
  return answer.runs;
}

// Asked job by job, as a day's checkpoints push the nightly runs off any shared list.
async function withLastRuns() {
  /** @type {{jobs: Job[]}} */
  const answer = await get("admin/jobs");
  return Promise.all(answer.jobs.map(async (job) => ({ ...job, last: (await runs(job.job)).at(0) })));
}

/**
 * @param {(Job & {last?: Run})[]} all
 * @param {string} now
 * @param {(job: string) => void} run
 */
function schedule(all, now, run) {
  const rows = all.map(({ job, schedule, next_run, last }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, job, html("small", {}, schedule)),
      html("td", {}, ...(last ? [status(last), html("small", {}, when(last.started_at, now))] : ["Not yet"])),
      html("td", {}, next_run ? when(next_run, now) : "Off"),
      html("td", {}, html("button", { type: "button", "aria-label": `Run ${job} now`, "data-focus": job, onclick: () => run(job) }, "Run")),
    ),
  );
  return table("jobs", ["Job", "Last run", "Next run", "Action"], rows);
}

/**
 * @param {Run[]} all
 * @param {string} now
 */
function history(all, now) {
  const rows = all.map((run) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, run.job, html("small", {}, run.remark)),
      html("td", {}, when(run.started_at, now)),
      html("td", {}, status(run)),
    ),
  );
  return table("runs", ["Job", "Started", "Result"], rows);
}

/** @param {Run} run */
const status = (run) =>
  html("span", { class: `status ${run.status}`, title: run.remark ?? undefined }, `${run.status === "ok" ? "OK" : "Failed"}, ${number(run.duration_ms)} ms`);

/**
 * @param {string} time
 * @param {string} now
 */
const when = (time, now) => html("time", { datetime: time, title: time }, relative(time, now));
