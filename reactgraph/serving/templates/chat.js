const $ = (id) => document.getElementById(id);
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
// Not a cookie, which would go to every other port of this host.
const tokenKey = `reactgraph token ${location.pathname}`;
let thread = "";
let running = null;

async function call(path, query = {}, options = {}) {
  const token = localStorage.getItem(tokenKey);
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { headers, ...options });
  $("composer").hidden = response.status === 401;
  $("sign-in").hidden = response.status !== 401;
  if (response.ok) return response;
  if (response.status === 401) throw new Error(token ? "That token is not valid." : "Open the link that you were given, or enter your token.");
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error?.message ?? `The server answered ${response.status}.`);
}

function report(error) {
  if (error.name === "AbortError") return;
  $("problem").textContent = error instanceof TypeError ? "The server cannot be reached." : error.message;
}

function following(change, always = false) {
  const view = $("scroller");
  const wasAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 80;
  change();
  if (always || wasAtEnd) view.scrollTop = view.scrollHeight;
}

async function listThreads() {
  const { user, threads } = await (await call("threads")).json();
  $("user").textContent = user;
  $("account").hidden = !localStorage.getItem(tokenKey);
  $("threads").replaceChildren(...threads.map(({ id, title }) => {
    const item = document.createElement("li");
    const link = item.appendChild(document.createElement("a"));
    Object.assign(link, { href: `#${new URLSearchParams({ thread: id })}`, textContent: title || id, dir: "auto" });
    if (id === thread) link.ariaCurrent = "page";
    return item;
  }));
}

async function showThread() {
  const id = thread;
  const html = id ? await (await call("thread", { id })).text() : "";
  if (id !== thread || running) return;
  following(() => ($("conversation").innerHTML = html), true);
  await Promise.allSettled([...document.images].map((image) => image.decode()));
  following(() => {}, true);
}

function open() {
  running?.abort();
  setRunning(null);
  thread = new URLSearchParams(location.hash.slice(1)).get("thread") ?? "";
  $("menu").ariaExpanded = "false";
  $("problem").textContent = "";
  $("conversation").replaceChildren();
  Promise.all([listThreads(), showThread()]).catch(report);
}

function setRunning(controller) {
  running = controller;
  $("send").hidden = Boolean(running);
  $("stop").hidden = !running;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const each of events) if (each.startsWith("data: ")) yield JSON.parse(each.slice(6));
  }
}

async function follow(response, turn) {
  const draft = turn.querySelector(".draft");
  turn.querySelector("summary").textContent = "Working…";
  for await (const event of eventsOf(response)) {
    if (event.type === "end") {
      if (event.error) throw new Error(event.error);
      return;
    }
    following(() => {
      if (event.type === "steps") turn.querySelector(".steps").innerHTML = event.html;
      if (event.type === "draft") draft.append(event.text);
      if (event.type === "withdraw") draft.replaceChildren();
    });
  }
  throw new Error("The connection was lost.");
}

// Resolves to false if the server did not take it, and then the page is as it was.
async function takeTurn(body) {
  const controller = new AbortController();
  const turn = $("live").content.firstElementChild.cloneNode(true);
  const resumed = body.question ? null : $("conversation").lastElementChild;
  turn.querySelector(".question").textContent = body.question ?? resumed.querySelector(".question").textContent;
  following(() => (resumed ? resumed.replaceWith(turn) : $("conversation").append(turn)), true);
  $("problem").textContent = "";
  setRunning(controller);
  const id = (thread ||= newId());
  let response;
  try {
    response = await call("thread", { id }, { method: "POST", body: JSON.stringify(body), signal: controller.signal });
    history.replaceState(null, "", `#${new URLSearchParams({ thread: id })}`);
    listThreads().catch(report);
    await follow(response, turn);
  } catch (error) {
    report(error);
  }
  if (running === controller) {
    setRunning(null);
    turn.querySelector(".work").classList.remove("is-live");
    if (response) await showThread().catch(report);
    else turn.replaceWith(...(resumed ? [resumed] : []));
  }
  return Boolean(response);
}

async function decide(button) {
  const chosen = button.closest("fieldset");
  chosen.dataset.decision = button.dataset.do;
  for (const each of chosen.querySelectorAll("button")) each.ariaPressed = String(each === button);
  const pause = button.closest(".pause");
  const calls = [...pause.querySelectorAll("fieldset")];
  if (!calls.every((each) => each.dataset.decision)) return;
  const edited = (each) => [...each.querySelectorAll("textarea")].filter((box) => box.value !== box.defaultValue);
  const decisions = calls.map((each) => ({
    type: each.dataset.decision,
    message: each.querySelector(".reason").value,
    edits: Object.fromEntries(edited(each).map((box) => [box.dataset.name, box.value])),
  }));
  await takeTurn({ replies: { [pause.dataset.id]: decisions } });
}

const actions = {
  approve: decide,
  reject: decide,
  continue: () => takeTurn({}),
  edit(button) {
    const boxes = button.closest("fieldset").querySelectorAll("textarea");
    for (const box of boxes) box.readOnly = false;
    boxes[0].focus();
  },
  reply(button) {
    const pause = button.closest(".pause");
    return takeTurn({ replies: { [pause.dataset.id]: pause.querySelector("textarea").value } });
  },
  async download(button) {
    const file = await (await call("file", { thread, call: button.value })).blob();
    const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: button.textContent }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  },
};

$("conversation").onclick = ({ target }) => {
  // Leaving the page would stop its run.
  target.closest("a[href^=http]")?.setAttribute("target", "_blank");
  const action = actions[target.dataset.do];
  if (action && (!running || action === actions.download)) action(target)?.catch(report);
};

// A question that is sent again keeps its id, so that it runs once even if the first did arrive.
let unsent = {};
$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const question = $("question").value.trim();
  if (!question || running) return;
  const body = unsent.question === question ? unsent : { id: newId(), question };
  $("question").value = "";
  unsent = (await takeTurn(body)) ? {} : body;
  $("question").value ||= unsent.question ?? "";
};
$("question").onkeydown = (event) => {
  // Safari ends a composition before it reports the Enter that confirmed it, with code 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("stop").onclick = () => running?.abort();
$("new").onclick = () => {
  history.pushState(null, "", location.pathname);
  open();
  $("question").focus();
};
$("menu").onclick = () => ($("menu").ariaExpanded = String($("menu").ariaExpanded !== "true"));
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem(tokenKey, $("token").value.trim());
  $("sign-in").reset();
  open();
};
$("sign-out").onclick = () => {
  localStorage.removeItem(tokenKey);
  location.replace(location.pathname);
};
onhashchange = open;

const linked = new URLSearchParams(location.search).get("token");
if (linked) {
  localStorage.setItem(tokenKey, linked);
  history.replaceState(null, "", location.pathname + location.hash);
}
open();
