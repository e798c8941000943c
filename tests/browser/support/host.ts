// A second host for one test: a network namespace, with a veth link to the one that the tests run in.
import { expect } from "vitest";
import { need, Process, run } from "./machine.js";

/** Returns the means to run programs on a new host, each with `env`. It has the address 10.77.0.2. */
export async function secondHost(name: string, env: Record<string, string>) {
  const ip = need("ip");
  const holder = new Process("unshare", ["--net", "--uts", "sh", "-c", 'hostname "$0" && echo $$ && exec sleep infinity', name]);
  await expect.poll(() => holder.output).toMatch(/^\d+\n/);
  const pid = holder.output.trim();
  const enter = ["--target", pid, "--net", "--uts", "--"];
  const host = {
    start: (...command: string[]) => new Process("nsenter", [...enter, ...command], env),
    run: (...command: string[]) => run("nsenter", [...enter, ...command], env),
  };
  for (const step of [`link add cable type veth peer name eth0 netns ${pid}`, "address add 10.77.0.1/24 dev cable", "link set cable up"]) await run(ip, step.split(" "));
  for (const step of ["link set lo up", "address add 10.77.0.2/24 dev eth0", "link set eth0 up"]) await host.run(ip, ...step.split(" "));
  return host;
}
