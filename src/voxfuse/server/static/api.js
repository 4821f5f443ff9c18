// Calls to the service.

/** A browser would resolve "." and ".." as folders. The service drops the space that prevents it. */
export const speakerPath = (name) => `speakers/${encodeURIComponent(/^\.\.?$/.test(name) ? ` ${name}` : name)}`;

export async function call(method, path, { query = {}, file, json } = {}) {
  const url = new URL(`/v1/${path}`, location.origin);
  for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
  const request = { method };
  if (file) {
    request.body = new FormData();
    request.body.append("file", file);
  } else if (json) {
    request.body = JSON.stringify(json);
    request.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(url, request).catch(() => {
    throw new Error("The service does not answer. Check that it is still running.");
  });
  const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
  const body = await (isJson ? response.json() : response.blob());
  if (!response.ok) throw Object.assign(new Error(inPageWords(body.message)), { status: response.status });
  if (method !== "GET" && /^(demo|speakers)/.test(path)) dispatchEvent(new Event("gallery"));
  return body;
}

/** Messages end with advice for the command line. Here the page's own controls take its place. */
export function inPageWords(message = "The service refused that.") {
  return message.split(/(?<=\.) /).filter((sentence) => !/voxfuse \w|--\w/.test(sentence)).join(" ");
}
