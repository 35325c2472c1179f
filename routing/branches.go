package routing

// branches maps keys to nodes. Most have a single entry, which needs no map.
type branches[K comparable, N any] struct {
	onlyKey K
	only    *N
	many    map[K]*N // nil unless there are two or more, and then only is nil
}

func (b *branches[K, N]) empty() bool { return b.only == nil && b.many == nil }

func (b *branches[K, N]) get(key K) *N {
	if b.only != nil && b.onlyKey == key {
		return b.only
	}
	return b.many[key]
}

// lookup is get for a key in a byte slice, which it does not copy.
func lookup[N any](b *branches[string, N], key []byte) *N {
	if b.many != nil {
		return b.many[string(key)]
	}
	if b.onlyKey == string(key) {
		return b.only
	}
	return nil
}

// ensure gives the key's node, adding a zero one if there is none.
func (b *branches[K, N]) ensure(key K) *N {
	if node := b.get(key); node != nil {
		return node
	}
	node := new(N)
	switch {
	case b.many != nil:
		b.many[key] = node
	case b.only != nil:
		*b = branches[K, N]{many: map[K]*N{b.onlyKey: b.only, key: node}}
	default:
		b.onlyKey, b.only = key, node
	}
	return node
}

// remove drops a key that is present.
func (b *branches[K, N]) remove(key K) {
	delete(b.many, key)
	if len(b.many) > 1 {
		return
	}
	rest := b.many
	*b = branches[K, N]{}
	for lastKey, last := range rest {
		b.onlyKey, b.only = lastKey, last
	}
}
