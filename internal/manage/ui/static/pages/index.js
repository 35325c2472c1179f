// Every page. The menu, the keyboard shortcuts and the check of tags all follow from this list.

import { auditPage } from "./audit.js";
import { bindingsPage } from "./bindings.js";
import { channelPage } from "./channel.js";
import { channelsPage } from "./channels.js";
import { connectionPage } from "./connection.js";
import { connectionsPage } from "./connections.js";
import { consumersPage } from "./consumers.js";
import { definitionsPage } from "./definitions.js";
import { exchangePage } from "./exchange.js";
import { exchangesPage } from "./exchanges.js";
import { federationPage } from "./federation.js";
import { mqttSessionsPage, retainedPage } from "./mqtt.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { policiesPage } from "./policies.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { restorePage } from "./restore.js";
import { shovelsPage } from "./shovels.js";
import { topologyPage } from "./topology.js";
import { tracePage } from "./trace.js";
import { userPage } from "./user.js";
import { usersPage } from "./users.js";
import { vhostPage } from "./vhost.js";
import { vhostsPage } from "./vhosts.js";

/** @type {Page[]} */
export const pages = [
  { path: "", render: overviewPage, menu: { group: "Cluster", label: "Overview", key: "o" } },
  { path: "nodes", render: nodesPage, needs: "monitoring", menu: { group: "Cluster", label: "Nodes", key: "n" } },

  { path: "queues", render: queuesPage, menu: { group: "Routing", label: "Queues", key: "q" } },
  { path: "queues/:vhost/:name", render: queuePage },
  { path: "exchanges", render: exchangesPage, menu: { group: "Routing", label: "Exchanges", key: "e" } },
  { path: "exchanges/:vhost/:name", render: exchangePage },
  { path: "bindings", render: bindingsPage, menu: { group: "Routing", label: "Bindings", key: "b" } },
  { path: "topology", render: topologyPage, menu: { group: "Routing", label: "Topology", key: "t" } },
  { path: "trace", render: tracePage, menu: { group: "Routing", label: "Trace" } },

  { path: "connections", render: connectionsPage, menu: { group: "Clients", label: "Connections", key: "c" } },
  { path: "connections/:name", render: connectionPage },
  { path: "channels", render: channelsPage, menu: { group: "Clients", label: "Channels" } },
  { path: "channels/:name", render: channelPage },
  { path: "consumers", render: consumersPage, menu: { group: "Clients", label: "Consumers" } },
  { path: "mqtt-sessions", render: mqttSessionsPage, menu: { group: "Clients", label: "MQTT sessions" } },
  { path: "retained", render: retainedPage, needs: "monitoring", menu: { group: "Clients", label: "Retained" } },

  {
    path: "federation",
    render: federationPage,
    needs: ["monitoring", "policymaker"],
    menu: { group: "Sites", label: "Federation", key: "f" },
  },
  {
    path: "shovels",
    render: shovelsPage,
    needs: ["monitoring", "policymaker"],
    menu: { group: "Sites", label: "Shovels", key: "s" },
  },

  {
    path: "policies",
    render: policiesPage,
    needs: "policymaker",
    menu: { group: "Admin", label: "Policies", key: "p" },
  },
  { path: "users", render: usersPage, needs: "administrator", menu: { group: "Admin", label: "Users", key: "u" } },
  { path: "users/:name", render: userPage, needs: "administrator" },
  {
    path: "vhosts",
    render: vhostsPage,
    needs: "administrator",
    menu: { group: "Admin", label: "Virtual hosts", key: "v" },
  },
  { path: "vhosts/:name", render: vhostPage, needs: "administrator" },
  {
    path: "definitions",
    render: definitionsPage,
    needs: "administrator",
    menu: { group: "Admin", label: "Definitions" },
  },
  { path: "backups", render: restorePage, needs: "administrator", menu: { group: "Admin", label: "Backups" } },
  { path: "audit", render: auditPage, needs: "administrator", menu: { group: "Admin", label: "Audit trail" } },
];
