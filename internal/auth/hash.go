package auth

import (
	"cmp"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash"
)

// The values of a user's HashingAlgorithm. An empty one means RabbitSHA256.
const (
	PBKDF2       = "warren_password_hashing_pbkdf2_sha256"
	RabbitSHA256 = "rabbit_password_hashing_sha256"
	RabbitSHA512 = "rabbit_password_hashing_sha512"
	RabbitMD5    = "rabbit_password_hashing_md5"
)

// A PBKDF2 hash is a version byte, the iterations as four big-endian bytes,
// the salt and the key.
const (
	pbkdf2Version   = 1
	pbkdf2SaltStart = 1 + 4
	pbkdf2KeyStart  = pbkdf2SaltStart + 16
	pbkdf2Bytes     = pbkdf2KeyStart + sha256.Size

	defaultIterations = 600_000 / hashSlowdown
	maxIterations     = 5_000_000 // an imported hash must not hold up other logins for long
)

// A RabbitMQ hash is a salt, then the digest of the salt and the password.
const rabbitSaltBytes = 4

var rabbitDigests = map[string]func() hash.Hash{
	"":           sha256.New,
	RabbitSHA256: sha256.New,
	RabbitSHA512: sha512.New,
	RabbitMD5:    md5.New,
}

// CheckHash says why an imported hash could never match a password. An empty
// hash is valid: its user has no password.
func CheckHash(hash []byte, algorithm string) error {
	digest, salted := rabbitDigests[algorithm]
	if !salted && algorithm != PBKDF2 {
		return fmt.Errorf("unknown hashing algorithm %q: use %s, %s, %s or %s", algorithm, RabbitSHA256, RabbitSHA512, RabbitMD5, PBKDF2)
	}
	if len(hash) == 0 {
		return nil
	}
	want := pbkdf2Bytes
	if salted {
		want = rabbitSaltBytes + digest().Size()
	}
	switch {
	case len(hash) != want:
		return fmt.Errorf("a %s hash has %d bytes, but this one has %d", cmp.Or(algorithm, RabbitSHA256), want, len(hash))
	case salted:
		return nil
	case hash[0] != pbkdf2Version:
		return fmt.Errorf("the password hash has version %d, and this build reads version %d", hash[0], pbkdf2Version)
	}
	if n := binary.BigEndian.Uint32(hash[1:]); n < 1 || n > maxIterations {
		return fmt.Errorf("the password hash has %d iterations: the limit is 1 to %d", n, maxIterations)
	}
	return nil
}

func (o Options) algorithm() string { return cmp.Or(o.Algorithm, PBKDF2) }

func (o Options) hash(password string) ([]byte, error) {
	if o.algorithm() == PBKDF2 {
		return newPBKDF2(o.iterations(), password)
	}
	if err := CheckHash(nil, o.Algorithm); err != nil {
		return nil, err
	}
	return rabbitHash(o.Algorithm, randomBytes(rabbitSaltBytes), password), nil
}

func newPBKDF2(iterations int, password string) ([]byte, error) {
	header := binary.BigEndian.AppendUint32([]byte{pbkdf2Version}, uint32(iterations))
	header = append(header, randomBytes(pbkdf2KeyStart-pbkdf2SaltStart)...)
	key, err := pbkdf2Key(header, password)
	if err != nil {
		return nil, fmt.Errorf("hash the password: %w", err)
	}
	return append(header, key...), nil
}

func pbkdf2Key(header []byte, password string) ([]byte, error) {
	iterations := int(binary.BigEndian.Uint32(header[1:]))
	return pbkdf2.Key(sha256.New, password, header[pbkdf2SaltStart:pbkdf2KeyStart], iterations, sha256.Size)
}

func rabbitHash(algorithm string, salt []byte, password string) []byte {
	digest := rabbitDigests[algorithm]()
	digest.Write(salt)
	digest.Write([]byte(password))
	return digest.Sum(append([]byte(nil), salt...))
}

// matches needs a hash that is not empty and has passed CheckHash.
func matches(stored []byte, algorithm, password string) bool {
	if algorithm != PBKDF2 {
		return subtle.ConstantTimeCompare(stored, rabbitHash(algorithm, stored[:rabbitSaltBytes], password)) == 1
	}
	key, err := pbkdf2Key(stored, password)
	return err == nil && subtle.ConstantTimeCompare(stored[pbkdf2KeyStart:], key) == 1
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
