// The agent sees the dev server as its TCP peer, so the checks on the real peer are made here.
import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { type Socket, SocketAddress } from "node:net";
import { endianness } from "node:os";
import { isLoopback } from "../transport.js";

const forwarded = /^(forwarded|x-forwarded-.*|x-real-ip|via|cf-connecting-ip)$/;
const unmapped = (address = "") => address.replace(/^::ffff:/, "");

export const hostOf = ({ headers }: IncomingMessage) => headers.host ?? String(headers[":authority"] ?? "");

/** Why a request may not go on to the agent, or nothing if it may. */
export async function denialReason(request: IncomingMessage): Promise<string | undefined> {
  const peer = unmapped(request.socket.remoteAddress);
  const site = `http://${hostOf(request)}`;
  if (peer !== "::1" && !peer.startsWith("127.")) return "This machine's AI services are not shared with other machines.";
  if (!URL.canParse(site) || !isLoopback(new URL(site).hostname)) return "This machine's AI services answer only under a loopback host name, such as localhost.";
  if (Object.keys(request.headers).some((name) => forwarded.test(name))) return "This machine's AI services do not answer through a proxy or a tunnel.";
  if (!(await isOwnAccount(request.socket))) return "This dev server belongs to another account on this machine, and so do its AI services.";
  return undefined;
}

/** Reading the kernel's table is slow with many sockets, so the result is cached per connection. */
const accountChecks = new WeakMap<Socket, Promise<boolean>>();

function isOwnAccount(socket: Socket): Promise<boolean> {
  const check = accountChecks.get(socket) ?? lookUpAccount(socket);
  accountChecks.set(socket, check);
  return check;
}

async function lookUpAccount({ remoteAddress, remotePort, localAddress, localPort }: Socket): Promise<boolean> {
  if (process.platform !== "linux") return true; // other systems do not expose a socket's owner
  // The table is read in pieces, and a row can be missed when sockets come and go meanwhile.
  for (let attempt = 0; attempt < 3; attempt++) {
    const [v4, v6] = await Promise.all(["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "latin1").catch(() => "")));
    const rows = `${v4}${v6}`.split("\n").map((line) => line.trim().split(/\s+/));
    if (!rows.some(([number]) => number?.endsWith(":"))) return true; // a kernel that lists no sockets at all
    const row = rows.find(([, from, to]) => isAt(from, remoteAddress, remotePort) && isAt(to, localAddress, localPort));
    // A socket that its program has closed has no inode, and may be listed as root's.
    if (row) return row[9] !== "0" && (row[7] === "0" || Number(row[7]) === process.geteuid?.());
  }
  return false;
}

/** Compares an ADDRESS:PORT of the kernel's table, whose address is hexadecimal words in the machine's byte order. */
function isAt(field = "", address: string | undefined, port: number | undefined): boolean {
  const [hex = "", portHex = ""] = field.split(":");
  if (Number.parseInt(portHex, 16) !== port) return false;
  const bytes = Buffer.from(hex, "hex");
  if (endianness() === "LE") bytes.swap32();
  const listed = bytes.length === 4 ? bytes.join(".") : new SocketAddress({ family: "ipv6", address: bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:") }).address;
  return unmapped(listed) === unmapped(address);
}
