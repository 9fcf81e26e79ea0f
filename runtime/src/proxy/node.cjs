// Sends `fetch`, `http` and `https` through the proxy. Node's own support is recent, and skips a script's own agents.
// The sandbox has no other way out, so nothing depends on a script leaving this in place.

/** @typedef {(error: Error | null, socket?: import("node:net").Socket) => void} Done */

function install() {
  const http = require("node:http");
  const https = require("node:https");
  const net = require("node:net");
  const tls = require("node:tls");
  const proxy = new URL(process.env.HTTPS_PROXY ?? "");
  const toProxy = () => net.connect(Number(proxy.port), proxy.hostname);

  /** @type {(host: string, port: number, isSecure: boolean, done: Done) => void} */
  const tunnel = (host, port, isSecure, done) => {
    const name = host.replace(/^\[|\]$/g, "");
    const path = `${net.isIPv6(name) ? `[${name}]` : name}:${port}`;
    const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
    const headers = { host: path, "proxy-authorization": `Basic ${login}` };
    const request = http.request({ method: "CONNECT", path, headers, createConnection: toProxy });
    request.once("error", done).once("connect", (reply, socket) => {
      if (reply.statusCode !== 200) {
        socket.destroy();
        done(new Error(`registry run: ${path} is not granted`));
      } else if (isSecure) {
        const secured = tls.connect({ socket, host: name, servername: net.isIP(name) ? undefined : name });
        secured.once("error", done).once("secureConnect", () => done(null, secured.off("error", done)));
      } else {
        done(null, socket);
      }
    });
    request.end();
  };

  for (const library of [http, https]) {
    /** @type {(options: { host: string, port: number }, done: Done) => import("node:net").Socket | void} */
    const createConnection = ({ host, port }, done) =>
      `${host}:${port}` === proxy.host ? toProxy() : tunnel(host, port, library === https, done);
    Object.assign(library.Agent.prototype, { createConnection });
  }

  const plainFetch = globalThis.fetch;
  let isRouted = false;
  globalThis.fetch = (...given) => {
    if (!isRouted) {
      isRouted = true;
      // This loads the library behind `fetch`, which makes the dispatcher whose class is needed.
      new Headers();
      const [newer, older] = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
      const key = newer in globalThis ? newer : older;
      const Agent = Reflect.get(globalThis, key).constructor;
      /** @type {(to: { hostname: string, port: string, protocol: string }, done: Done) => void} */
      const connect = ({ hostname, port, protocol }, done) =>
        tunnel(hostname, Number(port) || (protocol === "https:" ? 443 : 80), protocol === "https:", done);
      Reflect.set(globalThis, key, new Agent({ connect }));
    }
    return plainFetch(...given);
  };
}

if (process.env.HTTPS_PROXY) {
  install();
}
