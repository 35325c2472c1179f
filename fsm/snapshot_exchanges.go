package fsm

import "github.com/warren-broker/warren/internal/wire"

type exchangeImage struct {
	record      exchangeRecord
	interceptor *interceptor
}

func (x *exchange) image() *exchangeImage {
	return &exchangeImage{x.exchangeRecord, x.interceptor.freeze()}
}

func (x *exchange) touch() { x.vhost.machine.outdate(x, &x.imageStatus) }

func (x *exchange) keepImage() { x.vhost.exchangeImages.put(x.Name, x.image()) }

func (x *exchange) dropImage() { x.vhost.exchangeImages.remove(x.Name) }

func (x *exchangeImage) encode(w wire.StreamWriter) {
	w.Record(&x.record)
	if x.interceptor != nil {
		x.interceptor.encode(w)
	}
}
