"""One file per public function or estimator: arguments in, result out."""
