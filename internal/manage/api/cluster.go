package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/auth"
)

// operationTimeout bounds a change of the cluster, which may wait for several elections.
const operationTimeout = 50 * time.Second

// The errors of an Operator that are the caller's to mend.
var (
	ErrUnsafe       = errors.New("refused")
	ErrNoSuchMember = errors.New("no such member")
)

// Operator inspects and changes the cluster. Members are named by their node names.
type Operator interface {
	Status(ctx context.Context) (ClusterStatus, error)
	Members(ctx context.Context) ([]Member, error)
	Hashes(ctx context.Context) (index uint64, hashes map[string]string, err error)
	Remove(ctx context.Context, name string) error
	Resize(ctx context.Context, size int) (removed []string, err error)
	TransferLeadership(ctx context.Context, name string) (leader string, err error)
	SetDrained(ctx context.Context, name string, drained bool) error
	Backup(ctx context.Context) (backup io.ReadCloser, sizeBytes int64, err error)

	// LoginFromReplica checks a password against this node's users, which may be out of date.
	LoginFromReplica(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, error)
}

// ClusterStatus is the cluster as the answering node sees it.
type ClusterStatus struct {
	ID                string   `json:"id"`
	Name              string   `json:"name"`
	MachineVersion    uint32   `json:"machine_version"`
	Size              int      `json:"size,omitempty"`
	Leader            string   `json:"leader"`
	Quorum            bool     `json:"quorum"`
	FailuresTolerated int      `json:"failures_tolerated"`
	Members           []Member `json:"members"`
	Upgrade           Upgrade  `json:"upgrade"`
}

// Upgrade says how far a change of build has come.
type Upgrade struct {
	UnderWay   bool     `json:"under_way"`
	InForce    uint32   `json:"machine_version_in_force"`
	Offered    uint32   `json:"machine_version_offered"`
	HeldBackBy []string `json:"held_back_by"`
	CanGoBack  bool     `json:"can_go_back"`
}

var clusterRoutes = []route{
	{"GET", "cluster", administrator, operation((*request).clusterStatus)},
	{"GET", "cluster/hashes", administrator, operation((*request).clusterHashes)},
	{"GET", "cluster/backup", administrator, (*request).sendBackup},
	{"PUT", "cluster/size", administrator, operation((*request).resizeCluster)},
	{"PUT", "cluster/leader", administrator, operation((*request).moveLeader)},
	{"DELETE", "cluster/members/{name}", administrator, operation((*request).removeMember)},
	{"PUT", "cluster/members/{name}/drained", administrator, operation((*request).setDrained)},
	{"DELETE", "cluster/members/{name}/drained", administrator, operation((*request).setDrained)},
}

// operation makes the handler of a call to the Operator. A nil answer is sent as 204.
func operation(run func(*request, context.Context) (answer any, err error)) func(*request) error {
	return func(r *request) error {
		ctx, cancel := context.WithTimeout(r.http.Context(), operationTimeout)
		defer cancel()
		switch answer, err := run(r, ctx); {
		case errors.Is(err, ErrUnsafe):
			return &failure{http.StatusConflict, "unsafe", err.Error()}
		case errors.Is(err, ErrNoSuchMember):
			return &failure{http.StatusNotFound, "not_found", err.Error()}
		case err != nil:
			return err
		case answer == nil:
			return r.done(http.StatusNoContent)
		default:
			return r.send(http.StatusOK, answer)
		}
	}
}

// knownToReplica lets a caller at the status and the doctor, and nothing else, on a node that has no
// majority to vouch for the login. That is when the status is needed most.
func (r *request) knownToReplica(rt *route, loginErr error) bool {
	name, password, given := r.credentials()
	if rt.path != "cluster" && rt.path != "doctor" || !given || !lacksMajority(loginErr) {
		return false
	}
	ctx, cancel := r.bounded()
	defer cancel()
	var err error
	r.user, err = r.Operator.LoginFromReplica(ctx, name, password, r.peer())
	return err == nil
}

func (r *request) clusterStatus(ctx context.Context) (any, error) { return r.Operator.Status(ctx) }

func (r *request) clusterHashes(ctx context.Context) (any, error) {
	index, hashes, err := r.Operator.Hashes(ctx)
	return map[string]any{"index": index, "hashes": hashes}, err
}

func (r *request) resizeCluster(ctx context.Context) (any, error) {
	var body struct{ Size jsontable.Int }
	if err := r.decodeOnly(&body, "size"); err != nil {
		return nil, err
	}
	removed, err := r.Operator.Resize(ctx, int(body.Size))
	return map[string]any{"size": body.Size, "removed": append([]string{}, removed...)}, r.noteIfDone(err, "cluster.resize", strconv.Itoa(int(body.Size)))
}

func (r *request) moveLeader(ctx context.Context) (any, error) {
	var body struct{ Name string }
	if err := r.decodeOnly(&body, "name"); err != nil {
		return nil, err
	}
	leader, err := r.Operator.TransferLeadership(ctx, body.Name)
	return map[string]string{"leader": leader}, r.noteIfDone(err, "cluster.transfer", leader)
}

func (r *request) removeMember(ctx context.Context) (any, error) {
	return nil, r.noteIfDone(r.Operator.Remove(ctx, r.path["name"]), "node.remove", r.path["name"])
}

func (r *request) setDrained(ctx context.Context) (any, error) {
	if err := r.decode(&struct{}{}); err != nil {
		return nil, err
	}
	drained, action := r.http.Method == http.MethodPut, "node.resume"
	if drained {
		action = "node.drain"
	}
	return nil, r.noteIfDone(r.Operator.SetDrained(ctx, r.path["name"], drained), action, r.path["name"])
}
