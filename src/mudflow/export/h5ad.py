"""An AnnData file per sample."""

from pathlib import Path

from mudflow.core.files import atomic_path
from mudflow.export.contract import Export
from mudflow.model.annotated import annotated
from mudflow.model.result import Result


class H5adFiles(Export):
    def write_sample(self, result: Result) -> list[Path]:
        adata = annotated(result, self.scheme.method)
        path = self.claim(result.name, ".h5ad")
        with atomic_path(path) as partial:
            adata.write_h5ad(partial)
        return [path]
