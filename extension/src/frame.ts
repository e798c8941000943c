// The hidden frame passes a page's channel and its ticket to the worker, which checks the ticket. See link.ts.
addEventListener("message", ({ data, ports }) => void navigator.serviceWorker.ready.then(({ active }) => active?.postMessage(data, [...ports])), { once: true });
