// Calls to the server, which the user can cancel.

let controller = new AbortController();

// Is aborted by the next `cancel`.
export const cancelling = () => controller.signal;

export function cancel() {
  controller.abort();
  controller = new AbortController();
}

export async function call(path, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(path, { ...sent, signal: controller.signal });
  } catch {
    throw new Error("The server does not answer. Is worldstep serve still running?");
  }
  const answer = await response.json().catch(() => ({ error: `The server's answer (${response.status}) cannot be read.` }));
  if (!response.ok || answer.error) throw new Error(answer.error);
  return answer;
}
