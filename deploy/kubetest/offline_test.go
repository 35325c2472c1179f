//go:build kube

package kubetest

import "testing"

func (r *release) setOffline(t *testing.T, value string) {
	r.run(t, "helm", "upgrade", r.name, *chart, "--reuse-values", "--set", "offline="+value)
}

// runOffline runs warren in a pod that has no node, as soon as that pod has started.
func (r *release) runOffline(t *testing.T, pod, input string, args ...string) {
	eventually(t, func() error {
		_, err := r.try("kubectl", "exec", pod, "--", "warren", "version")
		return err
	})
	_, err := r.feed(input, "kubectl", append([]string{"exec", "--stdin", pod, "--", "warren"}, args...)...)
	check(t, err)
}

// recoverLeader keeps the one volume that is sure to have every confirmed message.
func (s *scenario) recoverLeader(t *testing.T) {
	status := s.east.status(t)
	var claims, pods []string
	for _, m := range status.Members {
		if m.Name != status.Leader {
			claims, pods = append(claims, "persistentvolumeclaim/data-"+m.Name), append(pods, "pod/"+m.Name)
		}
	}
	s.run(t, "kubectl", append([]string{"delete", "--wait=false"}, claims...)...)
	s.run(t, "kubectl", append([]string{"delete"}, pods...)...)

	s.east.setOffline(t, "true")
	s.run(t, "kubectl", "delete", "pod", status.Leader)
	s.east.runOffline(t, status.Leader, "y\n", "recover")
	s.east.setOffline(t, "false")
	s.run(t, "kubectl", "delete", "pod", status.Leader)
	s.east.clusterID = s.east.status(t).ID
}

func (s *scenario) restoreBackup(t *testing.T) {
	confirmed := s.ledger.confirmedCount()
	backup := s.run(t, "kubectl", "exec", s.east.pod(0), "--", "warren", "backup", "-")
	r := &release{namespace: s.namespace, name: "warren-copy", password: s.east.password}
	s.run(t, "helm", append([]string{"install", r.name, *chart, "--set", "offline=true,replicaCount=1,auth.existingSecret=" + s.east.name + "-admin"}, testValues()...)...)
	r.runOffline(t, r.pod(0), backup, "restore", "-")
	r.setOffline(t, "false")
	s.run(t, "kubectl", "delete", "pods", r.selector())
	s.consumeFrom(r, "backlog")
	s.ledger.expectReceived(t, r.name+"/backlog", 0, confirmed)
}
