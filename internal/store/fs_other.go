//go:build !linux

package store

func (f osFile) WriteAt(buffers [][]byte, offset int64) error {
	for _, buffer := range buffers {
		if _, err := f.File.WriteAt(buffer, offset); err != nil {
			return err
		}
		offset += int64(len(buffer))
	}
	return nil
}
