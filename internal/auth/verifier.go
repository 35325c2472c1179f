package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/warren-broker/warren/internal/command"
)

// maxRemembered bounds the successful checks that are kept; the least recently used goes.
const maxRemembered = 16_384

// verifier compares passwords with stored hashes, and pays for a slow hash
// once for each right password and once for each attempt with a wrong one.
type verifier struct {
	hashes     *hashQueue
	iterations int
	secret     []byte // keys the fingerprints; it never leaves the process
	remembered *lru.Cache[string, struct{}]
	running    singleflight.Group
	slowHashes atomic.Int64
}

func newVerifier(hashes *hashQueue, iterations int) *verifier {
	remembered, _ := lru.New[string, struct{}](maxRemembered) // fails only for a size below 1
	return &verifier{hashes: hashes, iterations: iterations, secret: randomBytes(sha256.Size), remembered: remembered}
}

func (v *verifier) verify(ctx context.Context, user command.User, password string, peer netip.Addr) (bool, error) {
	// As in RabbitMQ, an empty password logs nobody in.
	possible := password != "" && len(user.PasswordHash) > 0 && CheckHash(user.PasswordHash, user.HashingAlgorithm) == nil
	slow := possible && user.HashingAlgorithm == PBKDF2
	if possible && !slow && matches(user.PasswordHash, user.HashingAlgorithm, password) {
		return true, nil
	}
	key := v.fingerprint(user, password)
	if _, ok := v.remembered.Get(key); ok {
		return true, nil
	}
	verdict := v.running.DoChan(key, func() (any, error) {
		// Others may share this check, so it outlives its first caller. The queue bounds its wait.
		if err := v.hashes.enter(context.WithoutCancel(ctx), peer); err != nil {
			return false, err
		}
		defer v.hashes.leave()
		if v.remembered.Contains(key) {
			return true, nil
		}
		v.slowHashes.Add(1)
		if !slow {
			// Every refusal takes as long, so that none tells which users exist.
			_, err := newPBKDF2(v.iterations, password)
			return false, err
		}
		ok := matches(user.PasswordHash, PBKDF2, password)
		if ok {
			v.remembered.Add(key, struct{}{})
		}
		return ok, nil
	})
	select {
	case result := <-verdict:
		return result.Val == true, result.Err
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return false, ErrBusy // callers would blame a bare timeout on the cluster
		}
		return false, context.Cause(ctx)
	}
}

// fingerprint covers the stored hash, so a changed password forgets its checks.
func (v *verifier) fingerprint(user command.User, password string) string {
	mac := hmac.New(sha256.New, v.secret)
	for _, part := range []string{user.Name, user.HashingAlgorithm, string(user.PasswordHash), password} {
		mac.Write(binary.AppendUvarint(nil, uint64(len(part))))
		mac.Write([]byte(part))
	}
	return string(mac.Sum(nil))
}
