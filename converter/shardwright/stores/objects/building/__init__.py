"""Making object stores, from labelled scenes or from OpenPCDet's database."""
