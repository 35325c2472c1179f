import { confirmDialog } from "../components/dialog.js";
import { button, card, columns, facts, linkButton, padded, pageHeader } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { permissionCards } from "../components/permissions.js";
import { depthChart, rateChart } from "../components/traffic.js";
import { get, path, remove } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href, navigate } from "../lib/router.js";

/** @param {VHost} vhost */
function deleteVHost({ name, messages }) {
  confirmDialog({
    title: `Delete ${name}?`,
    consequence: `Its queues, with ${plural(messages, "message")}, and its exchanges, policies and permissions will be gone for good. Its connections are closed.`,
    action: "Delete",
    retype: name,
    async submit() {
      await remove(path`vhosts/${name}`);
      navigate(href(["vhosts"]));
      return `Deleted “${name}”.`;
    },
  });
}

/** @param {VHost} vhost */
const details = (vhost) =>
  padded(
    facts([
      ["Description", vhost.description],
      ["Tags", vhost.tags.join(", ")],
      ["Default queue type", vhost.default_queue_type],
    ]),
  );

/** @param {AbortSignal} signal @param {string} name */
export function vhostPage(signal, name) {
  /** @type {Live<VHost>} */
  const vhost = new Live(signal, (request) => get(path`vhosts/${name}`, {}, request));
  const actions = vhost.view(
    (latest) => [
      linkButton("Queues", href(["queues"], { vhost: name })),
      linkButton("Topology", href(["topology"], { vhost: name })),
      button("Delete", () => deleteVHost(latest), "danger"),
    ],
    { quiet: true },
  );
  return [
    pageHeader(name, { above: breadcrumb("Virtual hosts", "vhosts"), actions }),
    vhost.whenLoaded(() => [
      columns(
        depthChart(vhost, (v) => v),
        rateChart(vhost),
      ),
      card("Details", vhost.view(details)),
      permissionCards(signal, { vhost: name }),
    ]),
  ];
}
