// truemem's plugin for OpenCode 1 and 2. `truemem install` writes this file and replaces any edit.
// It only translates: each hook becomes a JSON line to `truemem bridge`, which decides everything.
import { spawn } from "node:child_process"
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { delimiter, dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"

const PROTOCOL = 1
const MAX_UNSAVED = 50
const MAX_SESSIONS = 500
const MAX_CALL_CHARS = 1 << 20
const NAMING = ["command", "filePath", "path", "patchText"]
const SHELLS = ["bash", "shell"]

const support = join(dirname(fileURLToPath(import.meta.url)), "truemem")
const records = join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "truemem", "opencode")
const manifest = JSON.parse(readFileSync(join(support, "manifest.json"), "utf8"))
const { wording, permission, slash, skill } = manifest
const MS = { ...manifest.deadlines, farewell: 2000, firstRetry: 500, lastRetry: 60_000 }

/** The promise's value, or undefined once `ms` have passed. */
function within(ms, promise) {
  let timer
  const expiry = new Promise((resolve) => (timer = setTimeout(resolve, ms)))
  return Promise.race([promise, expiry]).finally(() => clearTimeout(timer))
}

/** The child process. One serves every directory that the host has open. */
class Bridge {
  users = 0
  sessions = new Map()
  #child
  #waiting = new Map()
  #unsaved = []
  #shown = new Set()
  #nextId = 1
  #failures = 0
  #retryAt = 0
  #watchdog

  constructor(host) {
    this.host = host
  }

  get behind() {
    return [...this.#waiting.values()].some((request) => request.overdue)
  }

  /** The reply, or undefined if there is none in time. A reply that comes after that goes to `late`. */
  async ask(body, { deadline, late } = {}) {
    this.start()
    const request = { body, late }
    if (!this.#child) return this.#keep(request)
    const answer = new Promise((resolve) => (request.resolve = resolve))
    const child = this.#child
    this.#send(request)
    const reply = await within(deadline ?? (child.warm ? MS.hook : MS.starting), answer)
    if (!reply && child === this.#child) {
      request.overdue = true
      this.fault(wording.slow)
    }
    return reply
  }

  start() {
    if (this.#child || Date.now() < this.#retryAt) return
    const [python, ...options] = manifest.command
    // Detached, or OpenCode 2 would signal it before it has saved. The end of its input stops it.
    // On Windows that gives python.exe a console window, so it takes pythonw.exe.
    const windows = process.platform === "win32"
    const windowless = python.replace(/python(?=\.exe$)/i, "pythonw")
    const detached = !windows || (windowless !== python && existsSync(windowless))
    // Reflection runs OpenCode by name. Windows usually spells the variable Path, and must not get it twice.
    const path = (windows && Object.keys(process.env).find((name) => /^path$/i.test(name))) || "PATH"
    const env = { ...process.env, [path]: [process.env[path], dirname(process.execPath)].filter(Boolean).join(delimiter) }
    const child = spawn(windows && detached ? windowless : python, [...options, "bridge"], { cwd: homedir(), env, detached, windowsHide: true })
    this.#child = child
    let complaint = ""
    child.on("error", (error) => this.#lose(child, error.message))
    child.on("close", (code, signal) => this.#lose(child, complaint.trim().split("\n").at(-1) || `exit ${signal ?? code}`))
    if (!child.pid) return
    child.stdin.on("error", () => {}) // "close" follows, and reports it.
    child.stderr.on("data", (data) => (complaint = (complaint + data).slice(-300)))
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(child, line))
    this.#send({ body: { op: "hello", protocol: PROTOCOL, host: this.host, service: process.argv.includes("--service") } })
    for (const request of this.#unsaved.splice(0)) this.#send({ ...request, overdue: true, repeated: true })
  }

  /** Ends the child's input. One that says goodbye finishes its work and exits; a silent one is hung. */
  async close() {
    if (this.#unsaved.length) {
      this.#retryAt = 0
      this.start()
    }
    const child = this.#child
    this.#child = undefined
    clearTimeout(this.#watchdog)
    if (!child?.pid) return
    const farewell = new Promise((resolve) => (child.farewell = resolve))
    child.once("close", () => child.farewell(true))
    child.stdin.end()
    if (!(await within(MS.farewell, farewell))) child.kill("SIGKILL")
  }

  /** Logs a fault once, and leaves it where the TUI plugin and `truemem doctor` look. */
  fault(message) {
    if (this.#shown.has(message)) return
    this.#shown.add(message)
    if (process.argv[2] === "run") console.error(`truemem: ${message} ${wording.advice}`)
    const home = process.env.TRUE_MEM_HOME || join(homedir(), ".true-mem")
    const entries = [
      [writeFileSync, join(records, "fault"), message],
      [appendFileSync, join(home, "plugin-debug.log"), `${new Date().toISOString()} ERROR ${this.host}: ${message}\n`],
    ]
    for (const [write, file, text] of entries) {
      try {
        mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
        write(file, text, { mode: 0o600 })
      } catch {} // A full or read-only disk must not end the turn either.
    }
  }

  #send(request) {
    const id = this.#nextId++
    this.#waiting.set(id, request)
    if (this.#waiting.size === 1) this.#watch()
    this.#child.stdin?.write(JSON.stringify({ id, ...request.body }) + "\n")
  }

  #receive(child, line) {
    let reply
    try {
      reply = JSON.parse(line)
    } catch {
      return // Something that the interpreter printed as it started.
    }
    if (reply?.goodbye) return child.farewell?.(true)
    // A request that was too long to read is answered without its id. Replies come in order.
    const id = reply?.id === null ? this.#waiting.keys().next().value : reply?.id
    const request = this.#waiting.get(id)
    if (!request) return
    this.#waiting.delete(id)
    this.#watch()
    if (request.body.op !== "hello") {
      child.warm = true
      this.#failures = 0
    }
    if (reply.fault) this.fault(reply.fault)
    if (request.overdue) request.late?.(reply)
    else request.resolve?.(reply)
  }

  #watch() {
    clearTimeout(this.#watchdog)
    const child = this.#child
    if (!child || !this.#waiting.size) return
    this.#watchdog = setTimeout(() => this.#lose(child, wording.hung), MS.hung)
    this.#watchdog.unref?.()
  }

  #lose(child, reason) {
    if (child !== this.#child) return
    this.#child = undefined
    if (child.pid) child.kill("SIGKILL")
    this.#retryAt = Date.now() + (this.#failures ? Math.min(MS.firstRetry * 2 ** (this.#failures - 1), MS.lastRetry) : 0)
    this.#failures++
    for (const request of this.#waiting.values()) {
      request.resolve?.()
      this.#keep(request)
    }
    this.#waiting.clear()
    this.fault(`${wording.stopped} (${reason}).`)
  }

  /** Holds a message for the next child. It gets one more try only, as it may be what killed the last. */
  #keep(request) {
    if (!request.late || request.repeated) return
    // Repeats of one tool must not push a message out.
    const isRepeat = ({ body }) => body.op === "before" && body.name === request.body.name && body.session === request.body.session
    this.#unsaved = [...this.#unsaved.filter((kept) => !isRepeat(kept)), request].slice(-MAX_UNSAVED)
  }
}

/** Memory for the conversations of one directory, in terms that fit both versions. */
class Memory {
  #key = Symbol.for(`truemem.bridge.${manifest.version}`)
  #directory
  #parentOf

  constructor(host, directory, parentOf) {
    this.#directory = directory
    this.#parentOf = parentOf
    this.bridge = globalThis[this.#key] ??= new Bridge(host)
    this.bridge.users++
    this.guard(() => this.bridge.start())()
  }

  /** A hook that throws would end the user's turn. */
  guard(hook) {
    return async (...values) => {
      try {
        return await hook(...values)
      } catch (error) {
        this.bridge.fault(`${wording.failed} (${error?.message ?? error}).`)
      }
    }
  }

  state(session) {
    const { sessions } = this.bridge
    const state = sessions.get(session) ?? { undelivered: [], advice: new Map() }
    sessions.delete(session)
    sessions.set(session, state)
    if (sessions.size > MAX_SESSIONS) sessions.delete(sessions.keys().next().value)
    return state
  }

  async #ask(op, session, fields, options) {
    const state = this.state(session)
    if (state.parent === undefined) {
      state.parent = await within(MS.starting, this.#parentOf(session).then((id) => id ?? null, () => undefined))
    }
    // Unless the host says otherwise, a message may be a model's.
    const body = { op, session, directory: this.#directory, subagent: state.parent !== null, parent: state.parent, ...fields }
    const answer = this.bridge.ask(body, options)
    const reply = options?.wait === false ? undefined : await answer
    state.standing = reply?.standing ?? state.standing
    return reply
  }

  /** Saves a message, and returns the text to attach to it. What came too late for the last one goes with it. */
  async prompt(session, text, typed) {
    const { undelivered } = this.state(session)
    const isCommand = typed && new RegExp(`^"?/${slash.name}\\b`).test(text)
    if (isCommand) undelivered.length = 0
    const options = { deadline: isCommand ? MS.asked : undefined, late: (reply) => undelivered.push(reply.addition) }
    const fields = { text: clip(text), typed }
    const reply = await this.#ask("prompt", session, fields, options)
    return [...undelivered.splice(0), reply?.addition].filter(Boolean).join("\n\n")
  }

  async standing(session) {
    const state = this.state(session)
    if (state.standing === undefined || !this.bridge.behind) await this.#ask("standing", session)
    return (state.standing ??= "")
  }

  /** Returns the block for the summary request. The next request gets a fresh one. */
  async compact(session) {
    const state = this.state(session)
    state.consolidation = (await this.#ask("compact", session, {}, { late: () => {} }))?.consolidation
    state.undelivered.length = 0
    return state.standing
  }

  async command(session, text) {
    this.state(session).undelivered.length = 0
    const reply = await this.#ask("command", session, { text }, { deadline: MS.asked })
    return reply?.shown === undefined ? { shown: unavailable(reply) } : reply
  }

  /** `approve` throws if the user refuses, which is how both versions expect to hear of it. */
  async tool(session, name, values, approve) {
    const call = this.guard((approved) => this.#ask("tool", session, { name, arguments: values, approved }, { deadline: MS.asked }))
    let reply = await call(false)
    if (reply?.approval) {
      await approve([reply.approval])
      reply = await call(true)
    }
    return reply?.text ?? `Error: ${unavailable(reply)}`
  }

  /** What the bridge says to a call of another tool: {advice, hold, asks}. Without a reply in time, it goes on. */
  async before(session, call, name, values) {
    if (manifest.tools.some((tool) => tool.name === name)) return
    const texts = NAMING.filter((key) => typeof values?.[key] === "string").map((key) => [key, values[key]])
    const fields = { name, arguments: Object.fromEntries(texts.filter(([, text]) => text.length <= MAX_CALL_CHARS)) }
    const { advice } = this.state(session)
    const late = (reply) => reply.advice && !reply.hold && advice.set(call, reply.advice)
    const reply = await this.#ask("before", session, fields, { late })
    if (reply?.advice && !reply.hold) advice.set(call, reply.advice)
    return reply
  }

  /** Returns the advice that goes with a call's result. The bridge answers in order, so a later `remember` knows. */
  async after(session, call, name, { command } = {}, { exit } = {}, printed) {
    let fix
    if (SHELLS.includes(name) && typeof command === "string") {
      const status = Number.isInteger(exit) ? exit : null
      const output = status && typeof printed === "string" ? clip(printed) : ""
      // Only a failure can have a known fix to wait for.
      const options = output ? {} : { deadline: MS.asked, wait: false }
      fix = (await this.#ask("ran", session, { command: clip(command), status, output }, options))?.advice
    }
    const { advice } = this.state(session)
    const text = [advice.get(call), fix].filter(Boolean).join("\n")
    advice.delete(call)
    return text
  }

  async release() {
    if (--this.bridge.users) return
    delete globalThis[this.#key]
    await this.bridge.close()
  }
}

const unavailable = (reply) => `${reply?.fault ?? wording.unavailable} ${wording.advice}`

/** Only the ends of a long message are read, so one that would overflow a request loses its middle here. */
function clip(text) {
  const half = manifest.maxMessageChars / 2
  return text.length > 2 * half ? `${text.slice(0, half)}\n${text.slice(-half)}` : text
}

/** OpenCode 1. */
async function server({ client, directory }) {
  const parentOf = async (id) => (await client.session.get({ path: { id } })).data.parentID
  const memory = new Memory("opencode-1", directory, parentOf)
  const internalPrompts = ["You are a title generator", "You are a context summarization agent"]

  const hooks = {
    async config(config) {
      // The last rule that matches wins, and an agent's own rules come after the general ones.
      for (const owner of [config, ...Object.values(config.agent ?? {}).filter((agent) => agent?.permission)]) {
        const rules = typeof owner.permission === "string" ? { "*": owner.permission } : { ...owner.permission }
        const { [permission]: chosen, ...others } = rules
        owner.permission = { ...others, [permission]: chosen ?? config.permission?.[permission] ?? "ask" }
      }
      config.command = { ...config.command, [slash.name]: { description: slash.description, template: "$ARGUMENTS" } }
      config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), join(support, "skills")] }
      const custom = [config.agent?.title?.prompt, config.agent?.compaction?.prompt]
      internalPrompts.push(...custom.filter(Boolean))
    },

    async "tool.definition"({ toolID }, definition) {
      const tool = manifest.tools.find(({ name }) => name === toolID)
      if (tool) definition.jsonSchema = tool.schema
    },

    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      const advice = await memory.after(sessionID, callID, tool, args, result?.metadata, result?.output)
      if (advice && typeof result?.output === "string") result.output += `\n\n${advice}`
    },

    // A command cannot skip the model here without throwing, so ours goes on as the message that was typed.
    async "command.execute.before"({ command, arguments: text }, { parts }) {
      if (command === slash.name) parts.splice(0, parts.length, { type: "text", text: `/${command} ${text}`.trim() })
      else for (const part of parts) if (part.type === "text") part.metadata = { ...part.metadata, truemem: "template" }
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const written = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored)
      const typed = written.every((part) => part.metadata?.truemem !== "template")
      const text = await memory.prompt(sessionID, written.map((part) => part.text).join("\n"), typed)
      if (!text || !parts.length) return
      // Parts are sent in the order of their ids.
      const id = parts.map((part) => part.id).sort().at(-1) + "m"
      const hidden = { synthetic: true, metadata: { truemem: "addition" } }
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, ...hidden })
    },

    // Messages that outlive a compaction lose their additions, because the rebuilt block says the same.
    async "experimental.chat.messages.transform"(_, { messages }) {
      const summaries = messages.filter(({ info }) => info.role === "assistant" && info.summary && !info.error)
      const compactedAt = Math.max(0, ...summaries.map(({ info }) => info.time.created))
      for (const message of messages.filter(({ info }) => info.time.created < compactedAt)) {
        message.parts = message.parts.filter((part) => part.metadata?.truemem !== "addition")
      }
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessionID || internalPrompts.some((start) => system[0]?.startsWith(start))) return
      const block = await memory.standing(sessionID)
      // Another entry would become a second system message, which some providers refuse.
      if (block) system[0] = system[0] ? `${system[0]}\n\n${block}` : block
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      const block = await memory.compact(sessionID)
      if (block) context.push(block)
    },

    async "experimental.compaction.autocontinue"({ sessionID, agent, message }, outcome) {
      const text = memory.state(sessionID).consolidation
      if (!text) return
      const body = { noReply: true, agent, model: message.model, parts: [{ type: "text", text, synthetic: true }] }
      const { error } = await client.session.prompt({ path: { id: sessionID }, body })
      if (!error) outcome.enabled = false
    },

    dispose: () => memory.release(),
  }

  const tools = manifest.tools.map(({ name, description, schema }) => {
    const execute = (values, call) =>
      memory.tool(call.sessionID, name, values, (patterns) => call.ask({ permission, patterns, always: [], metadata: {} }))
    return [name, { description, args: schema.properties ?? {}, execute }]
  })
  const guarded = Object.entries(hooks).map(([name, hook]) => [name, memory.guard(hook)])
  // A throw is the only way to stop a call, so this one hook is guarded in part.
  async function beforeTool(event, output) {
    const reply = await memory.guard(() => memory.before(event.sessionID, event.callID, event.tool, output.args))()
    if (reply?.hold) throw new Error(reply.advice)
  }
  return { ...Object.fromEntries(guarded), "tool.execute.before": beforeTool, tool: Object.fromEntries(tools) }
}

/** OpenCode 2. */
async function setup(ctx) {
  if (!ctx.session?.hook) return // OpenCode 1 calls this too.
  const parentOf = async (sessionID) => (await ctx.session.get({ sessionID })).parentID
  const memory = new Memory("opencode-2", ctx.location.directory, parentOf)
  const stop = new AbortController()
  const toAsk = new Map()
  let canAsk = false

  async function onPrompt(event) {
    if (event.metadata?.truemem) return // Our own command sent it.
    const addition = await memory.prompt(event.sessionID, event.prompt.text, event.metadata?.source !== "goal")
    if (addition) event.metadata = { ...event.metadata, truemem: addition }
  }

  async function inject({ system, messages }, block) {
    if (block) system.push({ type: "text", text: block })
    for (const { role, metadata, content } of messages) {
      if (role === "user" && metadata?.truemem) content.push({ type: "text", text: `\n\n${metadata.truemem}` })
    }
  }

  async function onCommand({ sessionID, prompt, delivery }) {
    const { shown, addition, needsModel } = await memory.command(sessionID, prompt.text)
    const text = `/${slash.name} ${prompt.text}`.trim()
    if (needsModel) await ctx.session.prompt({ sessionID, text, delivery, metadata: { truemem: addition } })
    else await ctx.session.synthetic({ sessionID, text: addition ?? text, description: shown, resume: false })
  }

  async function followCompactions() {
    for await (const { type, data, location } of ctx.event.subscribe({ signal: stop.signal })) {
      if (type !== "session.compaction.ended" || data.reason !== "auto") continue
      const text = location?.directory === ctx.location.directory && memory.state(data.sessionID).consolidation
      if (text) await memory.guard(() => ctx.session.synthetic({ sessionID: data.sessionID, text, delivery: "steer" }))()
    }
  }

  // A throw is the only way to stop a call, so this hook is guarded in part. A pinned rule is put to the user instead.
  async function beforeTool(event) {
    const reply = await memory.guard(() => memory.before(event.sessionID, event.id, event.tool, event.input))()
    if (reply?.asks && canAsk) toAsk.set(event.id, reply.advice)
    else if (reply?.hold) throw new Error(reply.advice)
  }

  async function afterTool({ sessionID, id, tool, input, result }) {
    toAsk.delete(id)
    const printed = Array.isArray(result?.content) ? result.content.map((part) => part?.text ?? "").join("\n") : result?.content
    const advice = await memory.after(sessionID, id, tool, input, result?.metadata, printed)
    if (advice) result?.content?.push({ type: "text", text: `\n\n${advice}` })
  }

  function addTools(tools) {
    for (const { name, description, schema } of manifest.tools) {
      async function execute(values, { sessionID, agent, messageID, id }) {
        const source = { type: "tool", messageID, id }
        const approve = (resources) => ctx.permission.assert({ sessionID, agent, action: permission, resources, source })
        return { content: await memory.tool(sessionID, name, values, approve) }
      }
      tools.add({ name, description, input: schema, options: { codemode: false }, execute })
    }
  }

  const hook = (name, handler) => ctx.session.hook(name, memory.guard(handler))
  const steps = [
    () => hook("prompt", onPrompt),
    () => hook("context", async (event) => inject(event, await memory.standing(event.sessionID))),
    () => hook("compaction", async (event) => inject(event, await memory.compact(event.sessionID))),
    () => ctx.tool.hook("execute.before", beforeTool),
    () => ctx.tool.hook("execute.after", memory.guard(afterTool)),
    // The default rules allow every action silently, so the tools come only once ours is sure to ask.
    async () => {
      await ctx.permission.hook("evaluate", (event) => {
        const guard = toAsk.get(event.source?.id)
        if (guard) event.message = guard
        if ((guard || event.action === permission) && event.effect === "allow") event.effect = "ask"
      })
      canAsk = true
      await ctx.tool.transform(addTools)
    },
    () => ctx.command.transform((commands) => commands.add({ ...slash, execute: memory.guard(onCommand) })),
    () => ctx.skill.transform((skills) => skills.add({ id: skill.name, ...skill })),
  ]
  for (const step of steps) await memory.guard(step)()
  memory.guard(() => followCompactions().catch((error) => stop.signal.aborted || Promise.reject(error)))()

  return memory.guard(() => {
    stop.abort()
    return memory.release()
  })
}

export default { id: "truemem", server, setup }
