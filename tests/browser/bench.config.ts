import { defineConfig } from "vitest/config";
import base from "./vitest.config.js";

// The benchmark borrows the tests' runner for its processes and their clean-up. It asserts no time.
export default defineConfig({ test: { ...base.test, include: ["bench/*.ts"], reporters: ["dot"], disableConsoleIntercept: true, testTimeout: 600_000 } });
