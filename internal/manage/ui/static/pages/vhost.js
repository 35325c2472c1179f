import { destroyDialog } from "../components/destroy.js";
import { dropsCard } from "../components/drops.js";
import { button, card, columns, facts, linkButton, padded, pageHeader } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { permissionCards } from "../components/permissions.js";
import { heldFields, messagesHeld } from "../components/queues.js";
import { depthChart, rateChart } from "../components/traffic.js";
import { limitsCard } from "../components/vhost-limits.js";
import { get, path, remove } from "../lib/api.js";
import { plural, visibleName } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href, navigate } from "../lib/router.js";

/** Counts all that a virtual host holds, which is more than its ready and unacked messages. @param {string} name */
async function survey(name) {
  /** @type {[Queue[], Exchange[]]} */
  const [queues, exchanges] = await Promise.all([
    get(path`queues/${name}`, { columns: heldFields }),
    get(path`exchanges/${name}`, { columns: "messages_delayed" }),
  ]);
  const held = [...queues.map(messagesHeld), ...exchanges.map((x) => x.messages_delayed ?? 0)];
  const messages = held.reduce((sum, n) => sum + n, 0);
  const lost = `Its ${plural(queues.length, "queue")}, its ${plural(messages, "message")}, and its exchanges, policies, links and permissions`;
  return { messages, consequence: `${lost} will be gone for good. Its connections are closed.` };
}

/** @param {string} name */
function deleteVHost(name) {
  return destroyDialog({
    title: `Delete ${visibleName(name)}?`,
    action: "Delete",
    name,
    alwaysRetype: true,
    survey: () => survey(name),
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
      ["Firehose", vhost.tracing && "copies each publish and delivery to amq.rabbitmq.trace"],
      ["Deletion", vhost.protected_from_deletion && "is refused while it is protected"],
    ]),
  );

/** @param {AbortSignal} signal @param {string} name */
export function vhostPage(signal, name) {
  /** @type {Live<VHost>} */
  const vhost = new Live(signal, (request) => get(path`vhosts/${name}`, {}, request));
  const actions = vhost.view(
    () => [
      linkButton("Queues", href(["queues"], { vhost: name })),
      linkButton("Trace", href(["trace"], { vhost: name })),
      linkButton("Topology", href(["topology"], { vhost: name })),
      button("Delete", () => deleteVHost(name), "danger"),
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
      vhost.view(limitsCard, { quiet: true }),
      vhost.view(dropsCard, { quiet: true }),
      permissionCards(signal, { vhost: name }),
    ]),
  ];
}
